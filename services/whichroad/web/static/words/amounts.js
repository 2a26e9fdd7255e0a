// Numbers and times as an operator reads them.

import { METRES, settings } from "../model/settings.js";
import { DAY_MS, HOUR_MS, MINUTE_MS, dayOf, exactClock, offsetAt } from "../model/time.js";

const DECIMALS = [0, 1, 2, 3].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const FOOT_M = 0.3048;

/** @param {number} value */
export const decimal = (value, digits = 0) => DECIMALS[digits].format(value);

/** @param {number} count @param {string} one */
export const counted = (count, one, several = `${one}s`) =>
  `${decimal(count)} ${count === 1 ? one : several}`;

/** @param {...unknown} parts */
export const listed = (...parts) => parts.filter(Boolean).join(" · ");

/** A label of the API as words. @param {string} label */
export const spelt = (label) => label[0].toUpperCase() + label.slice(1).replaceAll("_", " ");

/** A distance that `legsOf` has rounded. @param {number} hundredths */
export const booked = (hundredths) => `${decimal(hundredths / 100, 2)} ${settings.units}`;

/** @param {number} metres */
export function distance(metres) {
  if (metres >= 300) return `${decimal(metres / METRES[settings.units], 2)} ${settings.units}`;
  return settings.units === "km" ? `${decimal(metres)} m` : `${decimal(metres / FOOT_M)} ft`;
}

export const speedUnit = () => (settings.units === "km" ? "km/h" : "mph");
/** @param {number} kmh */
export const inSpeedUnit = (kmh) => Math.round((kmh * 1000) / METRES[settings.units]);
/** @param {number} kmh */
export const speed = (kmh) => `${inSpeedUnit(kmh)} ${speedUnit()}`;

/** @param {number} ms */
export function duration(ms) {
  const minutes = Math.round(ms / MINUTE_MS);
  if (ms < 100_000) return `${Math.round(ms / 1000)} s`;
  if (minutes < 60) return `${minutes} min`;
  if (ms < 2 * DAY_MS) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return counted(Math.round(ms / DAY_MS), "day");
}

/** @param {number} time @param {number} now */
export function age(time, now) {
  if (time - now > MINUTE_MS) return `dated ${duration(time - now)} ahead`;
  if (now - time > 60 * DAY_MS) return `on ${date(dayOf(time))}`;
  const ms = Math.max(0, now - time);
  return `${duration(ms > 3 * HOUR_MS ? Math.round(ms / HOUR_MS) * HOUR_MS : ms)} ago`;
}

/** @param {string} day */
export const date = (day) => DATE.format(Date.parse(day));

/** @param {number} ms */
export const dateAndClock = (ms) => `${date(dayOf(ms))}, ${exactClock(ms)}`;

/** The zone's name, with its offset at that time. @param {number} ms */
export const zoneAt = (ms) =>
  /^(UTC|[+-].*)$/.test(settings.zone)
    ? `UTC${offsetAt(ms).replace("+00:00", "")}`
    : `${settings.zone}, UTC${offsetAt(ms)}`;
