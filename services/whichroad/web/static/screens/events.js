// The fleet's tolls, speeding, stops and other events.

/** @import { About, RoadEvent, Screen } from "../types.js" */
/** @import { Column } from "../ui/table.js" */
import { sample } from "../map/legend.js";
import { search } from "../model/lists.js";
import { METRES, settings } from "../model/settings.js";
import { MINUTE_MS, isoTime } from "../model/time.js";
import { amend, eventQuery, link, linkHere, parameter } from "../ui/address.js";
import { chosenDates, dateFields, openOnUsualDates, otherDates } from "../ui/dates.js";
import { h, render } from "../ui/dom.js";
import { empty, field, input, notice, pending, select } from "../ui/parts.js";
import { Remote, dropErased } from "../ui/remote.js";
import { exportButton, sortableTable } from "../ui/table.js";
import { dateAndClock, inSpeedUnit, speed, speedUnit } from "../words/amounts.js";
import { eventConfidence, kindName } from "../words/events.js";
import { BASES, SURENESS, confidence, severalNames } from "../words/roads.js";
import { inColumn } from "./frame.js";

/** Each has only the amounts that mean something for its kinds. */
const VIEWS = [
  {
    kinds: ["toll_road"],
    label: "Toll roads",
    amounts: ["distance"],
    about: "Runs of road where the vehicle's class pays. Each counts on the day that it starts.",
  },
  {
    kinds: ["toll_point"],
    label: "Toll points",
    amounts: [],
    about: "Booths and gantries that a route passes.",
  },
  {
    kinds: ["speeding"],
    label: "Speeding",
    amounts: ["speed", "limit", "minutes", "distance"],
    about: "The mean speed against the map's limit for the road driven, never on an inferred stretch.",
  },
  {
    kinds: ["forbidden"],
    label: "Forbidden ways",
    amounts: ["distance"],
    about: "Ways that the map closes to the vehicle's class.",
  },
  { kinds: ["stop"], label: "Stops", amounts: ["minutes"], about: "Where a vehicle stood." },
  {
    kinds: ["gap"],
    label: "Missing fixes",
    amounts: ["minutes", "distance"],
    about: "Where a vehicle moved and no fixes were recorded. The route is inferred, or left as a gap.",
  },
  {
    kinds: ["jam", "tunnel"],
    label: "Jams and tunnels",
    amounts: ["minutes", "distance"],
    about: "What the camera saw for some time.",
  },
];

/** In hundredths, with the remainder carried on: many passages of one road would all be rounded the same way, and their total would miss the mileage. @param {RoadEvent[]} events */
function bookedDistances(events) {
  let exact = 0;
  return new Map(
    events.map((event) => {
      const before = Math.round(exact);
      exact += (100 * (event.distance_m ?? 0)) / METRES[settings.units];
      return [event, Math.round(exact) - before];
    }),
  );
}

/** @param {typeof VIEWS[number]} view @param {RoadEvent[]} rows @returns {Column<RoadEvent>[]} */
function columnsOf({ kinds, amounts }, rows) {
  const hundredths = bookedDistances(rows);
  /** @type {Column<RoadEvent>[]} */
  const numbers = [
    {
      key: "speed",
      label: "Speed",
      unit: speedUnit(),
      digits: 0,
      value: (it) => it.speed_kmh && inSpeedUnit(it.speed_kmh),
    },
    {
      key: "limit",
      label: "Limit",
      unit: speedUnit(),
      digits: 0,
      value: (it) => it.limit_kmh && inSpeedUnit(it.limit_kmh),
    },
    {
      key: "minutes",
      label: "Duration",
      unit: "min",
      digits: 1,
      summed: true,
      value: (it) => Math.round((10 * (it.end - it.start)) / MINUTE_MS) / 10,
    },
    {
      key: "distance",
      label: "Distance",
      unit: settings.units,
      digits: 2,
      summed: true,
      value: (it) => (hundredths.get(it) ?? 0) / 100,
    },
  ];
  /** @type {Column<RoadEvent>} */
  const kind = { key: "kind", label: "Kind", value: (it) => kindName(it.kind) };
  /** @param {RoadEvent} event */
  function verdict(event) {
    const chance = eventConfidence(event);
    return chance === null ? "" : confidence(chance);
  }
  return [
    {
      key: "start",
      label: "Time",
      unit: settings.zone,
      value: (it) => it.start,
      show: (it) => h("a", { href: link("vehicle", eventQuery(it)) }, dateAndClock(it.start)),
      exported: (it) => isoTime(it.start),
    },
    { key: "vehicle", label: "Vehicle", value: (it) => it.vehicle },
    ...(kinds.length > 1 ? [kind] : []),
    { key: "place", label: "Place", value: (it) => severalNames(it.name) || "Unnamed" },
    ...numbers.filter(({ key }) => amounts.some((amount) => amount === key)),
    {
      key: "evidence",
      label: "Evidence",
      value: (it) => BASES[it.evidence],
      show: (it) => h("span", sample(it.evidence), BASES[it.evidence]),
    },
    {
      key: "confidence",
      label: "Confidence",
      term: "confidence",
      value: eventConfidence,
      show: verdict,
      exported: verdict,
    },
  ];
}

/** @param {About} about */
const speedingRule = ({ rules }) =>
  ` It counts from ${speed(rules.speeding_tolerance_kmh)} over the limit, for ${rules.speeding_seconds} s or more.`;

/** @type {Screen} */
export function eventsScreen(main, source, signal) {
  const column = inColumn(main);
  const view = () => VIEWS.find(({ kinds }) => kinds[0] === parameter("kind")) ?? VIEWS[0];
  async function load() {
    const { period } = chosenDates();
    if (!period) return [];
    return (await source.events(period, { kinds: view().kinds })).sort((a, b) => b.start - a.start);
  }
  const events = new Remote(load, show, signal);
  dropErased(events, source, show, signal);
  const table = sortableTable(show);
  const isReady = openOnUsualDates(source, show, signal);

  function show() {
    const { period, problem, name } = chosenDates();
    const { kinds, label, about } = view();
    if (isReady()) events.ask(period, problem, kinds);
    const least = Number(parameter("least")) || 0;
    const sure = (events.value ?? []).filter((event) => (eventConfidence(event) ?? 1) >= least);
    const rows = search(sure, parameter("q"), (event) => [event.vehicle, event.name, BASES[event.evidence]]);
    const columns = columnsOf(view(), rows);
    const levels = [
      ["", "Any"],
      ...SURENESS.slice(0, 2).map(([least, words]) => [String(least), `${words} (${100 * least}% or more)`]),
    ];
    /** @param {typeof VIEWS[number]} it */
    const tab = (it) =>
      h(
        "a.chip",
        { href: linkHere({ kind: it.kinds[0], sort: "" }), "aria-current": it === view() },
        it.label,
      );
    render(
      column,
      h("h1", "Events"),
      h("nav.chips", { "aria-label": "Kinds of event" }, VIEWS.map(tab)),
      h(
        "p.muted",
        about,
        kinds[0] === "speeding" && speedingRule(source.about),
        " A time leads to the place.",
      ),
      source.about.eventsAreCut &&
        notice("To stay small, this report holds only each vehicle's first events. events.csv has all."),
      h(
        "div.filters",
        dateFields(),
        field(
          "Confidence",
          select(levels, parameter("least"), (least) => amend({ least })),
        ),
        field(
          "Vehicle or place",
          input({ type: "search", value: parameter("q") }, (q) => amend({ q })),
        ),
        exportButton(`${label.toLowerCase()}_${name}`, columns, rows),
      ),
      problem
        ? notice(problem)
        : !events.value
          ? pending(events)
          : rows.length
            ? table(label, columns, rows)
            : empty(
                `No ${label.toLowerCase()}`,
                "There are none that match on these days.",
                otherDates(source),
              ),
    );
  }
  show();
  return show;
}
