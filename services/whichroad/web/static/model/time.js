// Days and clock times in the page's zone. A day is written as 2026-03-02.

/** @import { Period } from "../types.js" */
import { settings } from "./settings.js";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
export const ALL_TIME = { from: -Infinity, to: Infinity };
const QUARTER_MS = 15 * MINUTE_MS;

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();
/** @type {Map<string, string>} */
const offsets = new Map();

/** @param {string} timeZone */
function offsetFormat(timeZone) {
  const format =
    formats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  return format;
}

/** @param {string} zone */
export function isZone(zone) {
  try {
    return Boolean(offsetFormat(zone));
  } catch {
    return false;
  }
}

/** Such as +01:00. Clocks change only on a quarter hour, so each is looked up once. @param {number} ms */
export function offsetAt(ms) {
  const key = `${settings.zone} ${Math.floor(ms / QUARTER_MS)}`;
  const offset =
    offsets.get(key) ??
    offsetFormat(settings.zone)
      .format(ms)
      .match(/GMT([+-]\d\d:\d\d)/)?.[1] ??
    "+00:00";
  offsets.set(key, offset);
  return offset;
}

/** @param {number} ms */
export const offsetMs = (ms) => -Date.parse(`1970-01-01T00:00${offsetAt(ms)}`);
/** @param {number} ms */
const onTheWall = (ms) => new Date(ms + offsetMs(ms)).toISOString();
/** @param {number} ms */
export const dayOf = (ms) => onTheWall(ms).slice(0, 10);
/** @param {number} ms */
export const clock = (ms) => onTheWall(ms).slice(11, 16);
/** @param {number} ms */
export const exactClock = (ms) => onTheWall(ms).slice(11, 19);
/** ISO 8601 with the zone's offset. @param {number} ms */
export const isoTime = (ms) => onTheWall(ms).slice(0, 19) + offsetAt(ms);

/** @param {string} text */
export const isDay = (text) =>
  /^[12]\d{3}-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text)) && addDays(text, 0) === text;

/** @param {string} day @param {number} count */
export const addDays = (day, count) => new Date(Date.parse(day) + count * DAY_MS).toISOString().slice(0, 10);

/** Of a time that the clocks show twice, the first. Of one that they skip, the time after. @param {string} day */
export function timeOn(day, time = "00:00") {
  const wall = Date.parse(`${day}T${time}Z`);
  const readings = [wall - offsetMs(wall - DAY_MS), wall - offsetMs(wall + DAY_MS)];
  return readings.find((ms) => ms + offsetMs(ms) === wall) ?? readings[0];
}

/** Both days are included, and "" leaves that end open. @param {string} first @returns {Period} */
export const periodOf = (first, last = first) => ({
  from: first ? timeOn(first) : -Infinity,
  to: last ? timeOn(addDays(last, 1)) : Infinity,
});

/** @param {{start: number, end: number}} item @param {Period} period */
export const overlaps = ({ start, end }, { from, to }) => start < to && (end > from || start >= from);
