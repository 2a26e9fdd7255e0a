// What the address chooses of a vehicle's day.

/** @import { Period } from "../../types.js" */
/** @import { VehicleDay } from "./load.js" */
import { momentOf } from "../../model/route.js";
import { overlaps, periodOf } from "../../model/time.js";
import { chosenTime, parameter } from "../../ui/address.js";

/** @typedef {ReturnType<typeof choiceOf>} Choice */

/** A whole day or one trip of it, and in that perhaps a moment or an event. @param {VehicleDay} loaded */
export function choiceOf({ day, route, legs: allLegs, drives, trips }) {
  const time = chosenTime();
  const tripDrives = drives.filter(({ trip, isGap }) => !isGap && String(trip) === parameter("trip"));
  const legs = tripDrives.length ? tripDrives.flatMap((drive) => drive.legs) : allLegs;
  const trip = tripDrives.length ? trips.find(({ trip }) => trip === tripDrives[0].trip) : undefined;
  const event = route.events.find(({ id }) => id === parameter("event"));
  const moment = time === null ? undefined : momentOf(route, event?.start ?? time);
  const leg = allLegs.find(({ stretches }) => moment?.stretch && stretches.includes(moment.stretch));

  const fixTimes = trip ? [] : [route.fixes[0]?.time, route.fixes.at(-1)?.time];
  const times = [legs[0]?.start, legs.at(-1)?.end, ...fixTimes].filter((time) => time !== undefined);
  /** @type {Period | null} */
  const period = times.length ? { from: Math.min(...times), to: Math.max(...times) } : null;
  const reach = trip && period ? { from: period.from, to: period.to + 1 } : periodOf(day);
  const stretches = legs.flatMap((it) => it.stretches);
  const ofEvent = event && { from: event.start, to: Math.max(event.end, event.start + 1) };
  return {
    trip,
    legs,
    period,
    route: {
      stretches,
      fixes: route.fixes.filter(({ time }) => reach.from <= time && time < reach.to),
      events: route.events.filter((it) => overlaps(it, reach)),
    },
    moment,
    event,
    leg,
    highlighted: ofEvent ? route.stretches.filter((it) => overlaps(it, ofEvent)) : (leg?.stretches ?? []),
    notices: [
      parameter("trip") &&
        !trip &&
        "The trip in this link is not there. It may have been erased, or matched again as another. This is a whole day.",
      parameter("event") &&
        !event &&
        "The event in this link is not there. A revised route or a change of class may have withdrawn it.",
      parameter("at") && time === null && "The time in this link cannot be read.",
    ],
  };
}
