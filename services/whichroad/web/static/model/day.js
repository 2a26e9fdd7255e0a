// A vehicle's day as rows whose distances add up: drives, and the legs of each.

/** @import { Period, Stretch, Trip } from "../types.js" */
import { sum } from "./lists.js";
import { basisOf, isInDoubt } from "./route.js";
import { METRES, settings } from "./settings.js";
import { addDays, dayOf } from "./time.js";

/**
 * Stretches in a row of which the same is to be said. It has the properties of its first.
 * @typedef {Stretch & {stretches: Stretch[], hundredths: number}} Leg
 */

/**
 * The part of a trip that lies in the day, or the gap before one.
 * @typedef {{trip: number, isGap: boolean, start: number, end: number, legs: Leg[]}} Drive
 */

/** @param {Stretch} stretch */
const likeness = (stretch) =>
  JSON.stringify([
    [stretch.trip, stretch.name, stretch.ref, stretch.road_class, stretch.toll, stretch.region],
    [basisOf(stretch), isInDoubt(stretch), stretch.final],
  ]);

/** Like the mileage, shares a stretch's length by time. @param {Stretch} stretch @param {Period} period */
function metresWithin({ start, end, length_m }, { from, to }) {
  return end > start ? (length_m * (Math.min(end, to) - Math.max(start, from))) / (end - start) : length_m;
}

/** @template T @param {T[]} items @param {(item: T) => unknown} keyOf */
function runsOf(items, keyOf) {
  const keys = items.map(keyOf);
  const starts = [...keys.keys()].filter((k) => k === 0 || keys[k] !== keys[k - 1]);
  return starts.map((start, k) => items.slice(start, starts[k + 1]));
}

/** Each leg's distance is rounded once, here, and every total is a sum of those. The rest is carried on, that of toll road only to toll road. @param {Stretch[]} stretches @param {Period} day @returns {Leg[]} */
export function legsOf(stretches, day) {
  const [all, toll] = [0, 1].map(() => ({ exact: 0, booked: 0 }));
  return runsOf(stretches, likeness).map((run) => {
    const accounts = run[0].toll ? [toll, all] : [all];
    const exact = (100 * sum(run, (stretch) => metresWithin(stretch, day))) / METRES[settings.units];
    const hundredths = Math.max(0, Math.round(accounts[0].exact + exact) - accounts[0].booked);
    for (const account of accounts) {
      account.exact += exact;
      account.booked += hundredths;
    }
    return {
      ...run[0],
      start: Math.max(run[0].start, day.from),
      end: Math.min(run[run.length - 1].end, day.to),
      confidence: run[0].confidence && Math.min(...run.map(({ confidence }) => confidence ?? 1)),
      stretches: run,
      hundredths,
    };
  });
}

/** @param {Leg[]} legs */
export const hundredthsOf = (legs) => sum(legs, (leg) => leg.hundredths);

/** @param {Leg[]} legs @param {Trip[]} trips @returns {Drive[]} */
export function drivesOf(legs, trips) {
  const tripOf = new Map(trips.map((trip) => [trip.trip, trip]));
  /** @param {Leg} leg */
  const isGapBefore = (leg) => leg.evidence === "gap" && leg.start < leg.trip;
  return runsOf(legs, (leg) => `${leg.trip} ${isGapBefore(leg)}`).map((run) => {
    const { trip, start } = run[0];
    const { end } = run[run.length - 1];
    const isGap = isGapBefore(run[0]);
    // A trip's own times leave out the parking at either end.
    const moving = (!isGap && tripOf.get(trip)) || { start, end };
    const [departed, arrived] = [moving.start, moving.end].map((time) =>
      Math.max(start, Math.min(end, time)),
    );
    return { trip, isGap, start: departed, end: arrived, legs: run };
  });
}

/** The days on which the vehicle drove, in order. @param {Trip[]} trips */
export function daysOf(trips) {
  /** @type {Set<string>} */
  const days = new Set();
  for (const { start, end } of trips) {
    for (let day = dayOf(start); day <= dayOf(end); day = addDays(day, 1)) days.add(day);
  }
  return [...days].sort();
}
