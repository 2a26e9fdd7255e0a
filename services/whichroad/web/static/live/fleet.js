// Every vehicle's latest state, kept fresh for all the views.

import { now, rows } from "./api.js";
import { place } from "./map.js";
import { IGNORED_CAMERAS } from "./words.js";

export const ACTIVE_MS = 10 * 60_000; // twice the interval that phone apps report at by default
const LEAST_POLL_MS = 2000;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** `vehicles` is null until the first answer. Fires "change" after each try, which may have set `error`. */
export const fleet = Object.assign(new EventTarget(), { vehicles: null, named: new Map(), error: null });

export const isActive = (vehicle) => now() - vehicle.receivedMs < ACTIVE_MS;
export const isIgnored = (vehicle) => vehicle.camera in IGNORED_CAMERAS;

/** Calls `show` now and after each refresh, until `signal` aborts. */
export function watchFleet(show, signal) {
  fleet.addEventListener("change", show, { signal });
  show();
}

export async function refresh() {
  try {
    const vehicles = await rows("vehicles");
    for (const vehicle of vehicles) {
      const [lat, lon] = [vehicle.road_lat ?? vehicle.lat, vehicle.road_lon ?? vehicle.lon];
      vehicle.at = lat === null ? null : place(lat, lon);
      vehicle.cameFrom = fleet.named.get(vehicle.vehicle)?.at ?? vehicle.at;
      vehicle.receivedMs = Date.parse(vehicle.received);
    }
    fleet.vehicles = vehicles.sort((a, b) => byName(a.vehicle, b.vehicle));
    fleet.named = new Map(vehicles.map((vehicle) => [vehicle.vehicle, vehicle]));
    fleet.error = null;
  } catch (error) {
    fleet.error = error;
  }
  fleet.dispatchEvent(new Event("change"));
}

/** Asks less often of a large fleet, and not at all while the tab is hidden. */
export async function keepFresh() {
  for (;;) {
    if (!document.hidden || !fleet.vehicles) await refresh();
    await new Promise((wake) => setTimeout(wake, Math.max(LEAST_POLL_MS, fleet.named.size)));
  }
}
