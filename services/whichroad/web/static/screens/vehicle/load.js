// Loading the day that the address names.

/** @import { Source, Trip, Vehicle } from "../../types.js" */
/** @import { Drive, Leg } from "../../model/day.js" */
/** @import { Route } from "../../model/route.js" */
import { daysOf, drivesOf, legsOf } from "../../model/day.js";
import { loadRoute } from "../../model/route.js";
import { dayOf, isDay, periodOf } from "../../model/time.js";
import { chosenTime, parameter } from "../../ui/address.js";

/**
 * @typedef {object} VehicleDay
 * @property {Vehicle} vehicle
 * @property {Trip[]} trips of all its days
 * @property {string[]} days on which it drove
 * @property {string} day
 * @property {Route} route
 * @property {Leg[]} legs
 * @property {Drive[]} drives
 * @property {boolean} isOutdated whether it waits to be matched again
 */

/** The day of the moment, or the one named, or the trip's, or else the latest. @param {Trip[]} trips @param {Vehicle} vehicle */
export function chosenDay(trips, { latest }) {
  const time = chosenTime();
  if (time !== null) return dayOf(time);
  if (isDay(parameter("day"))) return parameter("day");
  const trip = trips.find(({ trip }) => String(trip) === parameter("trip"));
  return dayOf(trip?.start ?? trips.at(-1)?.end ?? latest?.time ?? Date.now());
}

/** The function that it returns gives null for an unknown vehicle, and loads a route again only if it has changed. @param {Source} source @param {string} name */
export function dayLoader(source, name) {
  /** @type {{version: string, route: Route, legs: Leg[]} | undefined} */
  let kept;
  /** @returns {Promise<VehicleDay | null>} */
  return async () => {
    const [[vehicle], trips, outdated] = await Promise.all([
      source.vehicles(name),
      source.trips(name),
      source.server?.repairs(),
    ]);
    if (!vehicle) return null;
    const day = chosenDay(trips, vehicle);
    const period = periodOf(day);
    const isOutdated = outdated?.includes(name) ?? false;
    // The trip after the day counts too, as the gap before it is its own.
    const next = trips.findIndex(({ start }) => start >= period.to);
    const near = trips.slice(0, next < 0 ? undefined : next + 1).filter(({ end }) => end >= period.from);
    const version = JSON.stringify([day, vehicle.class, near, isOutdated]);
    let current = kept;
    if (current?.version !== version) {
      const route = await loadRoute(source, name, trips, period);
      kept = current = { version, route, legs: legsOf(route.stretches, period) };
    }
    const { route, legs } = current;
    return {
      vehicle,
      trips,
      days: daysOf(trips),
      day,
      route,
      legs,
      drives: drivesOf(legs, trips),
      isOutdated,
    };
  };
}
