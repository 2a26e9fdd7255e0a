// Tolls, speeding and the other events.

/** @import { RoadEvent } from "../types.js" */
import { distance, duration, listed, speed, spelt } from "./amounts.js";
import { BASES, confidence } from "./roads.js";

/** @type {Record<string, string>} */
const KINDS = { gap: "Missing fixes", forbidden: "Forbidden way", jam: "Traffic jam" };

/** @param {string} kind */
export const kindName = (kind) => KINDS[kind] ?? spelt(kind);

/** @param {RoadEvent} event */
export function eventFacts({ kind, start, end, distance_m, speed_kmh, limit_kmh }) {
  return listed(
    kind === "speeding" && speed_kmh && limit_kmh && `${speed(speed_kmh)}, limit ${speed(limit_kmh)}`,
    distance_m && distance(distance_m),
    end > start && duration(end - start),
  );
}

/** A gap is the lack of evidence, so it has no confidence to speak of. @param {RoadEvent} event */
export const eventConfidence = (event) => (event.kind === "gap" ? null : event.confidence);

/** @param {RoadEvent} event */
export function eventVerdict(event) {
  const chance = eventConfidence(event);
  return listed(BASES[event.evidence], chance !== null && confidence(chance));
}
