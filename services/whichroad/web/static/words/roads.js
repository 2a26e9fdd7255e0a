// Roads, and how sure it is that they were driven.

/** @import { Basis, Stretch } from "../types.js" */
import { LEAST_CONFIDENCE } from "../model/route.js";
import { speed } from "./amounts.js";

/** @type {Record<string, string>} */
export const ROAD_CLASSES = {
  motorway: "Motorway",
  trunk: "Trunk road",
  primary: "Primary road",
  secondary: "Secondary road",
  tertiary: "Tertiary road",
  unclassified: "Minor road",
  residential: "Residential street",
  service_other: "Service road",
  ferry: "Ferry",
  unmatched: "No known road",
};

/** The classes share four colours, which is as many as can be told apart under the patterns. @param {string | null} roadClass */
export function roadGroup(roadClass) {
  if (!roadClass || roadClass === "unmatched") return "off";
  if (roadClass === "motorway") return "motorway";
  return ["trunk", "primary", "secondary"].includes(roadClass) ? "main" : "local";
}

/** @type {Record<Basis, string>} */
export const BASES = {
  gps: "Measured by GPS",
  camera: "Decided by the camera",
  inferred: "Inferred",
  unmatched: "Off the map's roads",
  gap: "Gap",
};

/** OpenStreetMap puts a semicolon between several values. @param {string | null | undefined} text */
export const severalNames = (text) => text?.replace(/\s*;\s*/g, " / ") ?? "";

/** @param {{name: string | null, road_class: string | null, ref?: string | null, evidence?: string, status?: string | null}} road */
export function roadName({ name, ref, road_class, evidence, status }) {
  if (name && ref && !name.includes(ref)) return `${severalNames(name)} (${severalNames(ref)})`;
  if (name || ref) return severalNames(name || ref);
  if (evidence === "gap") return "Route unknown";
  if (status === "off_map") return "Outside the map";
  if (!road_class) return "No position yet";
  return road_class === "unmatched"
    ? ROAD_CLASSES.unmatched
    : `Unnamed ${ROAD_CLASSES[road_class].toLowerCase()}`;
}

/** @type {[number, string][]} */
export const SURENESS = [
  [0.99, "Almost certain"],
  [LEAST_CONFIDENCE, "Very likely"],
  [0.6, "In some doubt"],
  [0, "In real doubt"],
];

/** @param {number} chance */
export const sureness = (chance) => SURENESS.find(([least]) => chance >= least)?.[1] ?? "";

/** Rounded down, and never 100%. @param {number} chance */
export const percent = (chance) => `${Math.min(99, Math.floor(100 * chance + 1e-6))}%`;

/** @param {number} chance */
export const confidence = (chance) => `${sureness(chance)} (${percent(chance)})`;

/** @param {{road_class: string | null, p_motorway: number | null}} road */
export function motorwayOrNot({ road_class, p_motorway }) {
  if (p_motorway === null || roadGroup(road_class) === "off") return "";
  const [claim, chance] =
    road_class === "motorway" ? ["A motorway", p_motorway] : ["Not a motorway", 1 - p_motorway];
  return `${claim}: ${confidence(chance).toLowerCase()}`;
}

/** @type {Record<string, string>} */
const LIMIT_SOURCES = {
  signed: "signed",
  for_class: "for this class of vehicle",
  implied: "implied by the kind of road",
  conditional: "at this time",
};

/** @param {Stretch} stretch */
export function speedLimit({ speed_limit_kmh, limit_source }) {
  if (!speed_limit_kmh) return limit_source === "none" ? "No limit" : "Not on the map";
  return [speed(speed_limit_kmh), LIMIT_SOURCES[limit_source ?? ""]].filter(Boolean).join(", ");
}

/** @type {Record<string, string>} */
export const FIX_STATUSES = {
  matched: "On the route",
  unmatched: "On no known road",
  off_map: "Outside the map",
  no_fix: "A view without GPS",
  jump: "Not believed",
};
