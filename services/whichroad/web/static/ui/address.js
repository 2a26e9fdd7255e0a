// The part of the address after #, which says all that a screen shows: #vehicle?name=van-7&at=…&tz=…

import { settings } from "../model/settings.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */

export const screenName = () => location.hash.slice(1).split("?")[0];

const query = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));

/** @param {string} name */
export const parameter = (name) => query().get(name) ?? "";

/** Every link names its zone, so that it shows the same day and clock to someone elsewhere. @param {string} screen @param {Query} [parameters] */
export function link(screen, parameters = {}) {
  const given = Object.entries({ tz: settings.zone, ...parameters }).filter(([, value]) => value);
  const text = new URLSearchParams(
    given.map(([name, value]) => [name, String(value)]).sort(([a], [b]) => +(a === "tz") - +(b === "tz")),
  );
  return `#${screen}?${String(text).replaceAll("%3A", ":").replaceAll("%2F", "/")}`;
}

/** @param {Query} changes */
export const linkHere = (changes) => link(screenName(), { ...Object.fromEntries(query()), ...changes });

/** Changes the address without a step in the history. @param {Query} changes */
export function amend(changes) {
  history.replaceState(null, "", linkHere(changes));
  dispatchEvent(new Event("hashchange"));
}

/** @param {number} ms */
export const timeParameter = (ms) => new Date(ms).toISOString().replace(".000", "");

/** @param {{vehicle: string, start: number, id: string}} event */
export const eventQuery = ({ vehicle, start, id }) => ({
  name: vehicle,
  at: timeParameter(start),
  event: id,
});

/** The moment that the address names, if it names one that can be read. */
export function chosenTime() {
  const text = parameter("at").replace(" ", "+"); // a + that was typed reads as a space
  return /^[12]\d{3}-.*(Z|[+-]\d\d:\d\d)$/.test(text) && !isNaN(Date.parse(text)) ? Date.parse(text) : null;
}
