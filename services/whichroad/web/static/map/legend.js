// The key to the map, and the samples of its lines that lists use too.

/** @import { Basis, Line, RoadEvent } from "../types.js" */
import { basisOf, isInDoubt } from "../model/route.js";
import { h } from "../ui/dom.js";
import { term } from "../ui/parts.js";
import { kindName } from "../words/events.js";
import { BASES, roadGroup } from "../words/roads.js";
import { BADGES } from "./route.js";

const GROUPS = { motorway: "Motorway", main: "Main road", local: "Local road" };

/** @param {string[]} looks classes of styles/marks.css */
export const sample = (...looks) => h(`i.sample.${looks.join(".")}`);

/** @param {Line} line */
export const sampleOf = (line) =>
  sample(roadGroup(line.road_class), isInDoubt(line) ? "doubt" : "sure", basisOf(line));

/** @param {Basis} basis */
export const basisTerm = (basis) => term(basis, sample(basis), BASES[basis]);

/** @param {(string | null)[]} roadClasses */
export function colourKey(roadClasses) {
  const groups = new Set(/** @type {string[]} */ (roadClasses.map(roadGroup)));
  return Object.entries(GROUPS).map(
    ([group, label]) => groups.has(group) && h("span", h(`i.dot.${group}`), label),
  );
}

/** Only what the map shows. @param {Line[]} lines @param {{fixes?: boolean, runnerUp?: boolean, events?: RoadEvent[]}} [others] */
export function routeKey(lines, { fixes, runnerUp, events = [] } = {}) {
  const present = new Set(lines.map(basisOf));
  return [
    colourKey(lines.map((line) => line.road_class)),
    /** @type {Basis[]} */ (Object.keys(BASES)).map((basis) => present.has(basis) && basisTerm(basis)),
    lines.some(isInDoubt) && term("doubt", sample("doubt"), "In doubt"),
    lines.some((line) => line.toll) && term("toll", sample("toll"), "Toll"),
    runnerUp && term("runner_up", sample("runner-up"), "Runner-up"),
    fixes && term("fix", h("i.dot.fix"), "GPS fix"),
    Object.entries(BADGES).map(
      ([kind, { letter, fill, ink }]) =>
        events.some((event) => event.kind === kind) &&
        h(
          "span",
          h("i.badge", { style: `background: var(--${fill}); color: var(--${ink})` }, letter),
          kindName(kind),
        ),
    ),
  ];
}
