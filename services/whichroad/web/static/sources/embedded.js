// The source that reads the tables inside a report. Each is unpacked when a screen first needs it.

/** @import { Mileage, Period, Place, RoadEvent, RoadTile, Source } from "../types.js" */
import { WORLD_PX } from "../model/geometry.js";
import { byText } from "../model/lists.js";
import { ALL_TIME, timeOn } from "../model/time.js";
import { unpack, unpackLines } from "./packed.js";
import { mileageOf } from "./rows.js";

const EXTENT = 2048;

/** @template T @param {() => T} make @returns {() => T} */
function once(make) {
  /** @type {T} */
  let made;
  return () => (made ??= make());
}

/** @param {any} data what results/report/page.py wrote @returns {Source} */
export function embeddedSource({ about, tables, lines }) {
  /** @param {string} name */
  const table = (name) => once(() => unpack(tables[name]));
  const [vehicles, trips, stretches, fixes] = ["vehicles", "trips", "stretches", "fixes"].map(table);
  const routeLines = once(() => Promise.all([unpackLines(lines.routes), unpackLines(lines.runners_up)]));
  /** @type {() => Promise<RoadEvent[]>} */
  const events = once(async () => (await unpack(tables.events)).rows());
  /** @type {() => Promise<Mileage[]>} */
  const mileage = once(async () => (await unpack(tables.mileage)).rows().map(mileageOf));
  /** @param {string} name */
  async function withLines(name) {
    const [found, lineAt] = await Promise.all([unpack(tables[name]), unpackLines(lines[name])]);
    return found.rows().map((row, index) => Object.assign(row, { line: lineAt(index) }));
  }
  const roads = once(async () => (await withLines("roads")).map(boxed));

  /** The rows of one vehicle, each with its `index`. @param {string} name @param {ReturnType<typeof table>} unpacked @param {string} vehicle @param {string} time @param {Period} [period] */
  async function rowsOf(name, unpacked, vehicle, time, period = ALL_TIME) {
    const { integers, row } = await unpacked();
    const code = tables[name].columns.vehicle.labels.indexOf(vehicle);
    const found = [];
    for (let index = integers.vehicle.indexOf(code); integers.vehicle[index] === code; index++) {
      if (period.from <= integers[time][index] && integers[time][index] < period.to)
        found.push({ ...row(index), index });
    }
    return found;
  }

  return {
    about,
    vehicles: async (only) =>
      (await vehicles())
        .rows()
        .filter(({ vehicle }) => only === undefined || vehicle === only)
        .map((row) => ({ ...row, refusals: [] }))
        .sort((a, b) => byText(a.vehicle, b.vehicle)),
    trips: (vehicle) => rowsOf("trips", trips, vehicle, "start"),
    fixes: (vehicle, period) => rowsOf("fixes", fixes, vehicle, "time", period),
    async stretches(vehicle, period) {
      const [found, [route, runnerUp]] = await Promise.all([
        rowsOf("stretches", stretches, vehicle, "start", period),
        routeLines(),
      ]);
      return found.map((row) => ({ ...row, line: route(row.index), runnerUp: runnerUp(row.index) }));
    },
    events: async (period, { vehicle, kinds }) =>
      (await events()).filter(
        (event) =>
          (!vehicle || event.vehicle === vehicle) &&
          (!kinds || kinds.includes(event.kind)) &&
          period.from <= event.start &&
          event.start < period.to,
      ),
    async mileage({ from, to }, { vehicle, byDay }) {
      const all = (await mileage()).filter((row) => !vehicle || row.vehicle === vehicle);
      if (!byDay && !isFinite(from) && !isFinite(to)) return all;
      if (all.some(({ day }) => !day))
        throw new Error("This report is too large to hold each day. See mileage.csv.");
      const days = new Set(all.map(({ day }) => String(day)));
      const wanted = new Set([...days].filter((day) => from <= timeOn(day) && timeOn(day) < to));
      return all.filter(({ day }) => wanted.has(String(day)));
    },
    roads: async (level, x, y) => tileOf(await roads(), level, x, y),
    driven: once(() => withLines("driven")),
  };
}

/** @param {{line: Place[], road_class: number}} road */
function boxed({ line, road_class }) {
  const box = { line, road_class, left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const { x, y } of line) {
    box.left = Math.min(box.left, x);
    box.right = Math.max(box.right, x);
    box.top = Math.min(box.top, y);
    box.bottom = Math.max(box.bottom, y);
  }
  return box;
}

/** As web/tiles.py cuts one, with smaller roads at each level. @param {ReturnType<typeof boxed>[]} roads @param {number} level @param {number} column @param {number} row */
function tileOf(roads, level, column, row) {
  const side = WORLD_PX / 2 ** level;
  const [left, top, smallestClass] = [column * side, row * side, Math.max(1, level - 6)];
  /** @type {RoadTile} */
  const tile = { extent: EXTENT, xy: [], point_count: [], road_class: [], tunnel: [] };
  for (const road of roads) {
    const isOutside =
      road.right < left || road.left > left + side || road.bottom < top || road.top > top + side;
    if (isOutside || road.road_class > smallestClass) continue;
    for (const { x, y } of road.line) tile.xy.push(((x - left) / side) * EXTENT, ((y - top) / side) * EXTENT);
    tile.point_count.push(road.line.length);
    tile.road_class.push(road.road_class);
  }
  return tile;
}
