// The source that reads a server's API.

/** @import { Period, Place, Refusal, Source, Stretch, Vehicle } from "../types.js" */
import { place, placeIfAny } from "../model/geometry.js";
import { byText } from "../model/lists.js";
import { settings } from "../model/settings.js";
import { DAY_MS } from "../model/time.js";
import { call, json, now, rows, send, upload } from "./http.js";
import { mileageOf } from "./rows.js";

const TIMES = ["time", "start", "end", "received", "scene_time", "last"];

/** @param {any} row */
function withTimes(row) {
  for (const name of TIMES) if (row[name]) row[name] = Date.parse(row[name]);
  return row;
}

/** @param {Parameters<typeof rows>} request */
const table = async (...request) => (await rows(...request)).map(withTimes);

/** @param {Period} period */
function during(period) {
  const [from, to] = [period.from, period.to].map((ms) =>
    isFinite(ms) ? new Date(ms).toISOString() : undefined,
  );
  return { from, to };
}

/** Also those of which all was refused. @param {string} [vehicle] @returns {Promise<Vehicle[]>} */
async function vehicles(vehicle) {
  const [heard, refusals] = await Promise.all([
    table("vehicles", { vehicle }),
    table("refusals", { vehicle, ...during({ from: now() - DAY_MS, to: Infinity }) }),
  ]);
  const refused = Map.groupBy(/** @type {Refusal[]} */ (refusals), (refusal) => refusal.vehicle);
  /** @type {Map<string, Vehicle>} */
  const named = new Map([...refused].map(([vehicle, refusals]) => [vehicle, { vehicle, refusals }]));
  for (const latest of heard) {
    latest.at = placeIfAny(latest.road_lat ?? latest.lat, latest.road_lon ?? latest.lon);
    const { vehicle } = latest;
    named.set(vehicle, { vehicle, class: latest.class, latest, refusals: refused.get(vehicle) ?? [] });
  }
  named.delete("");
  return [...named.values()].sort((a, b) => byText(a.vehicle, b.vehicle));
}

/** @param {{geometry: {coordinates: number[][]} | null}} [feature] @returns {Place[]} */
const lineOf = (feature) => feature?.geometry?.coordinates.map(([lon, lat]) => place(lat, lon)) ?? [];

/** @param {string} vehicle @param {Period} period @returns {Promise<Stretch[]>} */
async function stretches(vehicle, period) {
  /** @type {any[][]} */
  const [route, runnersUp] = await Promise.all(
    ["route", "runner_up"].map(
      async (line) =>
        (await json("stretches", { vehicle, ...during(period), format: "geojson", line })).features,
    ),
  );
  /** @param {any} feature */
  const keyOf = ({ properties }) => `${properties.start} ${properties.way_id}`;
  const runnerUpOf = new Map(runnersUp.map((feature) => [keyOf(feature), feature]));
  return route.map((feature) =>
    withTimes({
      ...feature.properties,
      line: lineOf(feature),
      runnerUp: lineOf(runnerUpOf.get(keyOf(feature))),
    }),
  );
}

/** @returns {Promise<Source>} */
export async function apiSource() {
  const [about, tiles] = await Promise.all([json("about"), json("tiles")]);
  return {
    about: { map: about.map, tiles: tiles.url, notes: [], rules: about.rules },
    vehicles,
    stretches,
    trips: (vehicle) => table("trips", { vehicle }),
    fixes: (vehicle, period) => table("fixes", { vehicle, ...during(period) }),
    events: (period, { vehicle, kinds }) =>
      table("events", { vehicle, kind: kinds?.join(), ...during(period) }),
    async mileage(period, { vehicle, byDay }) {
      const { zone: timezone, units } = settings;
      const query = { vehicle, ...during(period), timezone, units, per: byDay ? "day" : "period" };
      return (await rows("mileage", query)).map(mileageOf);
    },
    roads: (level, x, y) => json(`roads/${level}/${x}/${y}`),
    server: {
      now,
      async setClass(vehicle, chosen) {
        await send("PUT", "classes", { class: chosen }, { vehicle });
      },
      erase: async (vehicle) => (await json("vehicles", { vehicle }, { method: "DELETE" })).message,
      recording: async (vehicle) => (await call("recording", { vehicle })).blob(),
      makeToken: async (vehicle, gateway) => (await send("POST", "tokens", { vehicle, gateway })).json(),
      refusals: (since) => table("refusals", during({ from: since, to: Infinity })),
      loadHistory: (file, options, progress) =>
        upload("history", { name: file.name, ...options }, file, progress),
      repairs: async () => (await json("repairs")).vehicles,
    },
  };
}
