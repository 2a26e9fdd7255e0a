// What is wrong with a vehicle, and what to do about it.

/** @import { Refusal } from "../types.js" */
import { age, counted, spelt } from "./amounts.js";

export const CONTACTS = { reporting: "Reporting", no_gps: "No GPS", silent: "Silent" };

/** @type {Record<string, {label: string, advice: string}>} */
export const CAMERA_TROUBLES = {
  stopped: {
    label: "Camera stopped",
    advice: "Positions came after its last view. Check its power and cable.",
  },
  frozen: {
    label: "Camera frozen",
    advice: "It sends one picture while the vehicle moves, so it is ignored. Restart it.",
  },
  covered: {
    label: "Camera covered",
    advice: "It shows no road, so it is ignored. Clear the lens and check its aim.",
  },
  wrong: {
    label: "Camera unreliable",
    advice: "It contradicts GPS where GPS is sure, so it is ignored. Check its aim, or run whichroad learn.",
  },
};

/** @type {Record<string, string>} */
const REASONS = {
  no_fix: "it held no position. Let the app use the location, and go outdoors",
  bad_position: "its position could not be read",
  invalid_position: "its position is not a real one",
  bad_time: "its time could not be used. Check the device's clock",
  time_taken: "another fix has its time",
  future_time: "its time is in the future. Check the device's clock",
  bad_image: "its image could not be read",
  malformed: "it was not in a layout that is read. Check that the whole address was copied",
  no_token: "it had no token. Copy the whole address",
  bad_token: "its token is wrong or revoked. Copy the whole address, or make a new one",
  wrong_address: "it went to the wrong path. Copy the whole address",
  not_allowed: "its token does not allow that. Check that the app's device identifier is the vehicle's name",
  incomplete: "it broke off on the way",
  too_large: "it was too large",
  over_limit: "the vehicle sent more than its allowance",
  unavailable: "the server was overloaded or could not store it",
};

/** @type {Record<string, string>} */
const MENDED = {
  clock_set_back: "given other times, because the device's clock went back in mid-drive",
  second_device: "left out, because a second device under this name reports the same drive later",
};

/** @param {Refusal} refusal @param {number} now */
export function refusalSentence({ what, reason, count, last }, now) {
  if (reason in MENDED) return `${counted(count, "report")} ${MENDED[reason]}, last ${age(last, now)}.`;
  const fate =
    what === "request" ? `${counted(count, "request")} refused` : `${counted(count, "report")} not used`;
  return `${fate}, last ${age(last, now)}: ${REASONS[reason] ?? spelt(reason).toLowerCase()}.`;
}
