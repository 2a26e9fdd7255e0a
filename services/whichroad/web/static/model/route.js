// A vehicle's route over a period, and what it says of one moment.

/** @import { Basis, Fix, Line, Period, Place, RoadEvent, Source, Stretch, Trip } from "../types.js" */
import { along, metresPerPixel, nearestOn, placeIfAny } from "./geometry.js";
import { countWhile } from "./lists.js";
import { overlaps } from "./time.js";

/** @typedef {{stretches: Stretch[], fixes: Fix[], events: RoadEvent[]}} Route */

/** Below it a road is in doubt, as in the mileage. */
export const LEAST_CONFIDENCE = 0.9;
/** Nearer than a lane or two, a runner-up is the same road driven at a slightly different time. */
const LEAST_APART_M = 8;
const NEIGHBOURS = 12;

/** @param {Line} stretch @returns {Basis} */
export const basisOf = ({ evidence, road_class }) =>
  evidence !== "gap" && road_class === "unmatched" ? "unmatched" : evidence;

/** @param {Line} stretch */
export const isMeasured = (stretch) => ["gps", "camera"].includes(basisOf(stretch));

/** @param {Line} stretch */
export const isInDoubt = (stretch) => isMeasured(stretch) && (stretch.confidence ?? 1) < LEAST_CONFIDENCE;

/** All that overlaps the period. @param {Source} source @param {string} vehicle @param {Trip[]} trips @param {Period} period @returns {Promise<Route>} */
export async function loadRoute(source, vehicle, trips, period) {
  // A stretch or a stop that reaches into the period began no earlier than the last trip before it.
  const from = trips.findLast(({ start }) => start < period.from)?.start ?? -Infinity;
  // The last part of a gap that reaches out of it begins before the next trip.
  const to = trips.find(({ start }) => start >= period.to)?.start ?? Infinity;
  const [stretches, fixes, events] = await Promise.all([
    source.stretches(vehicle, { from, to }),
    source.fixes(vehicle, period),
    source.events({ from, to: period.to }, { vehicle }),
  ]);
  return {
    stretches: withWholeGaps(stretches)
      .map(withRealRunnerUp)
      .filter((stretch) => overlaps(stretch, period)),
    fixes,
    events: events.filter((event) => overlaps(event, period)).sort((a, b) => a.start - b.start),
  };
}

/**
 * The results cut a gap's straight line at borders, to share out its distance. Which regions the vehicle was
 * in, and when, is not known, so here a gap is whole and has none.
 * @param {Stretch[]} stretches
 */
function withWholeGaps(stretches) {
  /** @type {Stretch[]} */
  const whole = [];
  for (const [index, stretch] of stretches.entries()) {
    const before = stretches[index - 1];
    if (stretch.evidence !== "gap") whole.push(stretch);
    else if (before?.evidence === "gap" && before.end === stretch.start && before.region !== stretch.region) {
      const gap = whole[whole.length - 1];
      gap.end = stretch.end;
      gap.length_m += stretch.length_m;
      gap.line = [...gap.line, ...stretch.line];
    } else whole.push({ ...stretch, region: null });
  }
  return whole;
}

/** @param {Stretch} stretch @param {number} index @param {Stretch[]} all */
function withRealRunnerUp(stretch, index, all) {
  if (!stretch.runnerUp.length) return stretch;
  const route = all
    .slice(Math.max(0, index - NEIGHBOURS), index + NEIGHBOURS + 1)
    .flatMap(({ line }) => line);
  const differs = stretch.runnerUp.some(
    (at) => nearestOn(at, route).distance * metresPerPixel(at) > LEAST_APART_M,
  );
  return differs ? stretch : { ...stretch, runnerUp: [] };
}

/**
 * @typedef {object} Moment
 * @property {number} time
 * @property {Stretch} [stretch] the one that was being driven
 * @property {RoadEvent} [stop] the one that was under way
 * @property {Fix} [fix] the nearest in time that has a position
 * @property {Fix} [view] the nearest that has a scene, if it is recent
 * @property {Place | null} at where the route puts the vehicle
 */

const RECENT_VIEW_MS = 30_000;

/** @param {Route} route @param {number} time @returns {Moment} */
export function momentOf({ stretches, fixes, events }, time) {
  const last = stretches[countWhile(stretches, ({ start }) => start <= time) - 1];
  const stretch = last?.end >= time ? last : undefined;
  const stop = events.find(({ kind, start, end }) => kind === "stop" && start < time && time < end);
  const view = nearest(fixes, time, ({ scene }) => scene !== null);
  return {
    time,
    stretch,
    stop,
    fix: nearest(fixes, time, ({ lat }) => lat !== null),
    view: view && Math.abs(view.time - time) <= RECENT_VIEW_MS ? view : undefined,
    at: stop ? placeIfAny(stop.lat, stop.lon) : stretch ? placeOn(stretch, fixes, time) : null,
  };
}

/** @param {Fix[]} fixes @param {number} time @param {(fix: Fix) => boolean} wanted @returns {Fix | undefined} */
function nearest(fixes, time, wanted) {
  const before = fixes.findLast((fix) => fix.time <= time && wanted(fix));
  const after = fixes.find((fix) => fix.time > time && wanted(fix));
  return before && after && after.time - time < time - before.time ? after : (before ?? after);
}

/** Evenly between the fixes on either side. Nothing is known of where a vehicle was in a gap. @param {Stretch} stretch @param {Fix[]} fixes @param {number} time */
function placeOn({ start, end, line, evidence }, fixes, time) {
  if (evidence === "gap") return null;
  const next = countWhile(fixes, (fix) => fix.time <= time);
  const [from, to] = [fixes[next - 1], fixes[next]].map((fix, side) => {
    const at = fix && start <= fix.time && fix.time <= end && placeIfAny(fix.road_lat, fix.road_lon);
    return at
      ? { time: fix.time, share: nearestOn(at, line).share }
      : { time: side ? end : start, share: side };
  });
  return along(
    line,
    from.share + (to.share - from.share) * ((time - from.time) / (to.time - from.time) || 0),
  );
}
