// The top of a vehicle's screen: how it is now, and the choice of day.

/** @import { Vehicle } from "../../types.js" */
/** @import { VehicleDay } from "./load.js" */
import { cameraTrouble, contactOf, lossesOf } from "../../model/health.js";
import { isDay } from "../../model/time.js";
import { link } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { button, input, notice, term } from "../../ui/parts.js";
import { age, listed } from "../../words/amounts.js";
import { motorwayOrNot } from "../../words/roads.js";
import { CAMERA_TROUBLES, CONTACTS, refusalSentence } from "../../words/trouble.js";
import { positionAge, statusDot, whereabouts } from "../fleet/status.js";

/** @param {Vehicle} vehicle @param {number} now @param {HTMLElement} follow its button */
export function presentState(vehicle, now, follow) {
  const { latest } = vehicle;
  const contact = contactOf(vehicle, now);
  const camera = CAMERA_TROUBLES[cameraTrouble(latest)];
  const problems = [
    camera && `${camera.label}; its last view was ${age(latest?.scene_time ?? now, now)}. ${camera.advice}`,
    ...lossesOf(vehicle).map((refusal) => refusalSentence(refusal, now)),
  ].filter(Boolean);
  return [
    h(
      "div.present",
      statusDot(vehicle, now),
      h(
        "div.grow",
        h("b", whereabouts(vehicle)),
        h("small", latest?.time ? `Last position: ${positionAge(vehicle, now)}` : "No position"),
        latest &&
          contact !== "reporting" &&
          h("small", term(contact, CONTACTS[contact]), ` · data last came ${age(latest.received, now)}`),
        latest && h("small", listed(motorwayOrNot(latest))),
      ),
      latest?.at && follow,
    ),
    problems.length > 0 &&
      h(
        "p.notice",
        problems.map((text) => h("span", text)),
      ),
  ];
}

/** The arrows skip the days on which it did not drive. @param {VehicleDay} loaded */
export function dayChooser({ vehicle, days, day }) {
  /** @param {string} [chosen] */
  const go = (chosen) =>
    chosen && isDay(chosen) && location.assign(link("vehicle", { name: vehicle.vehicle, day: chosen }));
  /** @param {string} sign @param {string} label @param {string} [other] */
  const step = (sign, label, other) =>
    button(sign, () => go(other), {
      class: "square",
      "aria-label": label,
      title: label,
      "aria-disabled": !other,
    });
  return h(
    "div.tools",
    step(
      "‹",
      "Previous day with trips",
      days.findLast((other) => other < day),
    ),
    input({ type: "date", class: "grow", value: day, "aria-label": "Day" }, go),
    step(
      "›",
      "Next day with trips",
      days.find((other) => other > day),
    ),
  );
}

/** @param {VehicleDay} loaded */
export const outdatedNotice = ({ isOutdated }) =>
  isOutdated && notice("Some of this vehicle's trips are being matched again, so these figures may change.");
