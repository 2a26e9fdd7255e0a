// Distance by vehicle, day, region or class of road.

/** @import { Mileage, Screen } from "../types.js" */
/** @import { Column } from "../ui/table.js" */
import { byText, search } from "../model/lists.js";
import { MILEAGE_PARTS, addUp } from "../model/mileage.js";
import { settings } from "../model/settings.js";
import { amend, link, linkHere, parameter } from "../ui/address.js";
import { chosenDates, dateFields, openOnUsualDates, otherDates } from "../ui/dates.js";
import { h, render } from "../ui/dom.js";
import { empty, field, input, notice, pending, select } from "../ui/parts.js";
import { Remote, dropErased } from "../ui/remote.js";
import { exportButton, sortableTable } from "../ui/table.js";
import { date } from "../words/amounts.js";
import { ROAD_CLASSES } from "../words/roads.js";
import { inColumn } from "./frame.js";

/** @typedef {Pick<Mileage, "vehicle" | "day" | "region" | "road_class"> & {sums: ReturnType<typeof addUp>}} Row */

const GROUPINGS = [
  ["vehicle", "Vehicle"],
  ["day", "Day"],
  ["region", "Region"],
  ["road", "Class of road"],
  ["vehicle.day", "Vehicle and day"],
  ["vehicle.region", "Vehicle and region"],
];

/** A vehicle leads to its days, a day to its vehicles, and both together to the trips. @param {string[]} keys @returns {Column<Row>[]} */
function keyColumns(keys) {
  /** @param {Row} row */
  const dayLink = ({ vehicle, day }) =>
    parameter("name") || keys.includes("vehicle")
      ? link("vehicle", { name: vehicle, day })
      : linkHere({ from: day, to: day, by: "vehicle.day", sort: "" });
  /** @type {Column<Row>[]} */
  const columns = [
    {
      key: "vehicle",
      label: "Vehicle",
      value: (row) => row.vehicle,
      show: ({ vehicle }) =>
        h("a", { href: linkHere({ name: vehicle, by: "day", q: "", sort: "" }) }, h("bdi", vehicle)),
    },
    {
      key: "day",
      label: "Day",
      unit: settings.zone,
      value: (row) => row.day,
      show: (row) => h("a", { href: dayLink(row) }, date(row.day ?? "")),
    },
    { key: "region", label: "Region", term: "region", value: (row) => row.region || "Outside every region" },
    { key: "road", label: "Class of road", value: (row) => ROAD_CLASSES[row.road_class] },
  ];
  return columns.filter(({ key }) => keys.includes(key));
}

/** @param {keyof Row["sums"]} key @param {string} label @param {Column<Row>["term"]} [term] @returns {Column<Row>} */
const amount = (key, label, term) => ({
  key,
  label,
  term,
  unit: settings.units,
  digits: 3,
  summed: true,
  value: (row) => row.sums[key] / 1000,
});

/** @type {Screen} */
export function mileageScreen(main, source, signal) {
  const column = inColumn(main);
  const vehicle = parameter("name") || undefined;
  const grouping = () => (GROUPINGS.find(([key]) => key === parameter("by")) ?? GROUPINGS[0])[0];
  const byDay = () => grouping().includes("day");
  const load = async () => {
    const { period } = chosenDates();
    return period ? source.mileage(period, { vehicle, byDay: byDay() }) : [];
  };
  const mileage = new Remote(load, show, signal);
  dropErased(mileage, source, show, signal);
  const table = sortableTable(show);
  const isReady = openOnUsualDates(source, show, signal);

  function show() {
    const { period, problem, name } = chosenDates();
    if (isReady()) mileage.ask(period, problem, byDay());
    const keys = keyColumns(grouping().split("."));
    const found = search(mileage.value ?? [], parameter("q"), (row) => [row.vehicle, row.region]);
    /** @param {Mileage} row */
    const keyOf = (row) => keys.map(({ value }) => value(/** @type {any} */ (row))).join("\n");
    const groups = [...Map.groupBy(found, keyOf)].sort(([a], [b]) => byText(a, b));
    const rows = groups.map(([, alike]) => ({ ...alike[0], sums: addUp(alike) }));
    const columns = [
      ...keys,
      amount("distance", "Distance"),
      ...MILEAGE_PARTS.map(({ key, label }) => amount(key, label, key)),
      amount("motorway", "Motorway"),
      amount("toll", "Toll", "toll"),
      amount("uncertainToll", "Uncertain toll", "uncertain"),
    ];
    render(
      column,
      h("h1", "Mileage", vehicle && [" of ", h("bdi", vehicle)]),
      h(
        "p.muted",
        `Days begin at midnight in ${settings.zone}. The four parts after the distance add up to it; motorway and toll lie within it. `,
        vehicle && h("a", { href: linkHere({ name: "", by: "" }) }, "Show all vehicles"),
      ),
      h(
        "div.filters",
        dateFields(),
        field(
          "A row for each",
          select(GROUPINGS, grouping(), (by) => amend({ by })),
        ),
        field(
          "Vehicle or region",
          input({ type: "search", value: parameter("q") }, (q) => amend({ q })),
        ),
        exportButton(["mileage", vehicle, name, settings.zone].filter(Boolean).join("_"), columns, rows),
      ),
      problem
        ? notice(problem)
        : !mileage.value
          ? pending(mileage)
          : rows.length
            ? table("Mileage", columns, rows)
            : empty("No distance", "Nothing that matches was driven on these days.", otherDates(source)),
    );
  }
  show();
  return show;
}
