// Whether a vehicle's latest position and camera can be believed.

/** @import { Latest, Vehicle } from "../types.js" */
import { MINUTE_MS } from "./time.js";

/** Twice the interval that phone apps report at by default. */
const RECENT_MS = 10 * MINUTE_MS;

/** Every vehicle is in one of these states. Old data that has only just come is no sign of life. @param {Vehicle} vehicle @param {number} now */
export function contactOf({ latest, refusals }, now) {
  /** @param {number | null} time */
  const isRecent = (time) => time !== null && now - Math.min(time, latest?.received ?? time) < RECENT_MS;
  if (latest && isRecent(latest.time)) return latest.no_gps ? "no_gps" : "reporting";
  const hasHeartbeat = refusals.some(({ reason, last }) => reason === "no_fix" && now - last < RECENT_MS);
  return hasHeartbeat || (latest && isRecent(latest.scene_time)) ? "no_gps" : "silent";
}

/** "stopped", why it is ignored, or "". @param {Latest} [latest] */
export function cameraTrouble(latest) {
  if (!latest?.scene_time) return "";
  if (latest.camera_stopped) return "stopped";
  return ["none", "trusted"].includes(latest.camera) ? "" : latest.camera;
}

/** A heartbeat is counted among the refusals, but loses nothing. @param {Vehicle} vehicle */
export const lossesOf = ({ refusals }) => refusals.filter(({ reason }) => reason !== "no_fix");
