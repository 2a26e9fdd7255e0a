// The first and last day of a table.

/** @import { Source } from "../types.js" */
import { addDays, dayOf, isDay, periodOf } from "../model/time.js";
import { amend, link, linkHere, parameter } from "./address.js";
import { h } from "./dom.js";
import { field, input } from "./parts.js";

const USUAL_DAYS = 30;

/** The days that the address names, or what is wrong with them. An empty one leaves that end open. */
export function chosenDates() {
  const [first, last] = [parameter("from"), parameter("to")];
  if ([first, last].some((day) => day && !isDay(day))) return { problem: "Give both dates in full." };
  if (first && last && first > last) return { problem: "The first day is after the last." };
  return { period: periodOf(first, last), name: `${first || "start"}_${last || "end"}` };
}

export const dateFields = () => [
  field(
    "From",
    input({ type: "date", value: parameter("from") }, (from) => amend({ from })),
  ),
  field(
    "To",
    input({ type: "date", value: parameter("to") }, (to) => amend({ to })),
  ),
];

/** The query for every day so far. With no date at all, a server's table would open on its usual ones. @param {Source} source */
export const allDays = ({ server }) => ({ from: "", to: server ? dayOf(server.now()) : "" });

/** Where an empty table leads. @param {Source} source */
export function otherDates(source) {
  const all = allDays(source);
  const isAll = parameter("from") === all.from && parameter("to") === all.to;
  const byDay = link("mileage", { ...all, name: parameter("name"), by: "day", sort: "-day" });
  return (
    !isAll && [
      h("a.button", { href: linkHere(all) }, "Show all days"),
      " ",
      h("a.button", { href: byDay }, "List the days with driving"),
    ]
  );
}

/**
 * A server may hold years, so its tables open on the month up to its newest position. Returns the function
 * that says whether the dates are settled.
 * @param {Source} source @param {() => void} changed @param {AbortSignal} signal
 */
export function openOnUsualDates(source, changed, signal) {
  const now = source.server?.now();
  const areGiven = () => Boolean(parameter("from") || parameter("to"));
  if (!now || areGiven()) return () => true;
  let areSettled = false;
  source
    .vehicles()
    .catch(() => [])
    .then((vehicles) => {
      const newest = vehicles.reduce((time, { latest }) => Math.max(time, latest?.time ?? 0), 0);
      const to = dayOf(Math.min(newest || now, now));
      areSettled = true;
      if (signal.aborted) return;
      if (areGiven()) changed();
      else amend({ from: addDays(to, 1 - USUAL_DAYS), to });
    });
  return () => areSettled;
}
