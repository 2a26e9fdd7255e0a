// Mileage over a period: by vehicle, or by day for one vehicle.

import { download, now, rows } from "./api.js";
import { action, bar, byId, dot, empty, failure, fill, h, link, loading, someOf, stat } from "./dom.js";
import { fleet, refresh, watchFleet } from "./fleet.js";
import { CLASSES, classColour, decimal, units } from "./words.js";

const DAY_MS = 86_400_000;
const COLUMNS = { total: "Total", motorway: "Motorway", toll: "Toll", uncertain: "Uncertain", unmatched: "Unmatched", gap: "Gaps" };
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export function showMileage(parameters, signal) {
  const sheet = fill(byId("sheet"), loading("mileage"));
  const waiting = new AbortController();
  watchFleet(() => {
    if (!fleet.vehicles) return fleet.error && fill(sheet, failure(fleet.error, refresh));
    waiting.abort();
    showPeriod(sheet, { ...lastWeek(), ...Object.fromEntries(parameters) }, signal);
  }, AbortSignal.any([signal, waiting.signal]));
}

/** The week up to the fleet's latest fix, so that an archive of older drives does not open empty. */
function lastWeek() {
  const latestMs = fleet.vehicles.reduce((ms, { time }) => Math.max(ms, Date.parse(time) || 0), 0);
  const toMs = Math.min(latestMs || Infinity, now());
  const day = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return { from: day(toMs - 6 * DAY_MS), to: day(toMs), timezone };
}

function showPeriod(sheet, period, signal) {
  const results = h("div");
  const query = () => ({ ...period, units: units() });
  let request;
  async function load() {
    request?.abort();
    request = new AbortController();
    const options = { signal: AbortSignal.any([signal, request.signal]) };
    fill(results, loading("mileage"));
    try {
      const per = period.vehicle ? "day" : "period";
      fill(results, report(await rows("mileage", { ...query(), per }, options), period));
    } catch (error) {
      if (!options.signal.aborted) fill(results, failure(error, load));
    }
  }
  function field(label, name, control) {
    control.value = period[name];
    control.onchange = () => {
      period[name] = control.value;
      history.replaceState(null, "", link("mileage", period));
      load();
    };
    return h("label.field", label, control);
  }
  const zones = new Set([period.timezone, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  const { vehicle, ...ofFleet } = period;
  fill(
    sheet,
    vehicle && h("a.back", { href: link("mileage", ofFleet) }, "‹ All vehicles"),
    h("h1", "Mileage", vehicle && [" of ", h("a", { href: link("vehicle", { name: vehicle }) }, vehicle)]),
    h(
      "div.inline.filters",
      field("From", "from", h("input", { type: "date" })),
      field("To", "to", h("input", { type: "date" })),
      field("Time zone", "timezone", h("select", [...zones].map((zone) => h("option", zone)))),
      h("span.grow"),
      action("Export CSV", () => download("mileage", { ...query(), format: "csv" }, `mileage-${period.from}-${period.to}.csv`), "button.primary"),
    ),
    results,
  );
  load();
}

function sum(name, entries) {
  const of = (column, wanted = () => true) =>
    entries.reduce((total, entry) => total + (wanted(entry) ? entry[`${column}_${units()}`] : 0), 0);
  const classes = Object.keys(CLASSES).map((key) => [key, of("distance", ({ road_class }) => road_class === key)]);
  const [total, toll] = [of("distance"), of("distance", (entry) => entry.toll)];
  return { name, classes, total, toll, motorway: classes[0][1], uncertain: of("uncertain"), unmatched: of("unmatched"), gap: of("gap") };
}

function report(entries, period) {
  if (!entries.length) return h("div.card", empty("No distance in this period", "Choose other dates."));
  const key = period.vehicle ? "day" : "vehicle";
  const groups = [...Map.groupBy(entries, (entry) => entry[key])].map((group) => sum(...group));
  const all = sum("", entries);
  const amount = (value) => `${decimal(value)} ${units()}`;
  const shares = ({ classes }) => bar(classes.map(([key, value]) => [classColour(key), value, `${CLASSES[key]} ${amount(value)}`]));
  const longest = groups.reduce((most, { total }) => Math.max(most, total), 0);
  const row = (group) =>
    h(
      "tr",
      h("th", period.vehicle ? group.name : h("a", { href: link("mileage", { ...period, vehicle: group.name }) }, group.name)),
      h("td.wide", h("div", { style: { width: `${(100 * group.total) / longest}%` } }, shares(group))),
      Object.keys(COLUMNS).map((column) => h(group[column] ? "td.number" : "td.number.muted", group[column] ? decimal(group[column]) : "–")),
    );

  const table = h("div.card.table");
  function sortBy(sorted) {
    groups.sort(sorted === "name" ? (a, b) => byName(a.name, b.name) : (a, b) => b[sorted] - a[sorted]);
    const ariaSort = sorted === "name" ? "ascending" : "descending";
    const heading = (selector, column, label) =>
      h(selector, column === sorted && { ariaSort }, h("button", { onclick: () => sortBy(column) }, label));
    const head = h(
      "tr",
      heading("th", "name", period.vehicle ? "Day" : "Vehicle"),
      h("th.wide", "By road class"),
      Object.entries(COLUMNS).map(([column, label]) => heading("th.number", column, `${label}, ${units()}`)),
    );
    const body = h("tbody");
    fill(table, h("table", h("thead", head), body), someOf(groups, row, body));
  }
  sortBy("name");

  return [
    h(
      "div.card.totals",
      h("div.stats", Object.entries(COLUMNS).map(([column, label]) => stat(amount(all[column]), label))),
      shares(all),
      h("div.keys", all.classes.map(([key, value]) => value > 0 && h("span", dot(classColour(key)), `${CLASSES[key]} ${amount(value)}`))),
    ),
    table,
    h("p.muted", "Uncertain distance is inferred across a gap in the fixes, or may be on another road nearby. Unmatched distance follows no road on the map. A gap is the straight line across a time with no fixes. All three are part of the total."),
  ];
}
