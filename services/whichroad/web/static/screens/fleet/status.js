// What is known of a vehicle now, in words.

/** @import { Vehicle } from "../../types.js" */
import { cameraTrouble, contactOf, lossesOf } from "../../model/health.js";
import { LEAST_CONFIDENCE } from "../../model/route.js";
import { MINUTE_MS } from "../../model/time.js";
import { h } from "../../ui/dom.js";
import { tag } from "../../ui/parts.js";
import { age, listed, speed } from "../../words/amounts.js";
import { roadGroup, roadName } from "../../words/roads.js";
import { CAMERA_TROUBLES, CONTACTS } from "../../words/trouble.js";

/** The words that flag it. @param {Vehicle} vehicle @param {number} now */
export function warningsOf(vehicle, now) {
  const contact = contactOf(vehicle, now);
  return [
    contact !== "reporting" && CONTACTS[contact],
    CAMERA_TROUBLES[cameraTrouble(vehicle.latest)]?.label,
    lossesOf(vehicle).length > 0 && "Refused data",
  ].filter((text) => typeof text === "string");
}

/** @param {Vehicle} vehicle @param {number} now */
export function statusDot(vehicle, now) {
  const fill = contactOf(vehicle, now) === "reporting" ? "" : ".hollow";
  return h(`i.dot.${roadGroup(vehicle.latest?.road_class ?? null)}${fill}`);
}

/** @param {Vehicle} vehicle */
export const whereabouts = ({ latest }) => (latest ? roadName(latest) : "Nothing stored yet");

/** The age of the position, which is not that of the last message. A speed is given only while it is fresh. @param {Vehicle} vehicle @param {number} now */
export function positionAge({ latest }, now) {
  if (!latest?.time) return "no position";
  const { time, speed_mps } = latest;
  return listed(speed_mps !== null && now - time < MINUTE_MS && speed(speed_mps * 3.6), age(time, now));
}

/** @param {Vehicle} vehicle @param {number} now */
export function statusRow(vehicle, now) {
  const { latest } = vehicle;
  const p = latest?.p_motorway ?? null;
  const isInDoubt =
    contactOf(vehicle, now) === "reporting" && p !== null && Math.max(p, 1 - p) < LEAST_CONFIDENCE;
  const tags = [
    isInDoubt && tag("Road in doubt"),
    warningsOf(vehicle, now).map((text) => tag(text, text === CONTACTS.silent ? "plain" : "warning")),
  ];
  return [
    statusDot(vehicle, now),
    h("b", h("bdi", vehicle.vehicle)),
    h("span.aside", positionAge(vehicle, now)),
    h("span.below", h("span", whereabouts(vehicle)), tags),
  ];
}
