// One moment or event on a page to print: the answer, the map, and all that it rests on.

/** @import { Fix, Period, Screen, Source, Stretch } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
import { sampleOf } from "../map/legend.js";
import { placesOf } from "../model/geometry.js";
import { basisOf, loadRoute, momentOf } from "../model/route.js";
import { MINUTE_MS, exactClock, overlaps } from "../model/time.js";
import { chosenTime, link, parameter } from "../ui/address.js";
import { h, render } from "../ui/dom.js";
import { button, empty, facts, notice, pending } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { counted, dateAndClock, distance, speed, spelt, zoneAt } from "../words/amounts.js";
import { BASES, FIX_STATUSES, confidence, roadName } from "../words/roads.js";
import { TERMS } from "../words/terms.js";
import { inColumn } from "./frame.js";
import { factsOf, headline } from "./vehicle/answer.js";
import { placesOn, routeMap } from "./vehicle/picture.js";

/** Fixes shown on each side of the moment or event. */
const SIDE_FIXES = 4;
const SIDE_MS = 10_000;
const SEARCH_MS = 60 * MINUTE_MS;
const MOST_ROWS = 80;

/** @param {Source} source @param {string} name */
async function load(source, name) {
  const time = chosenTime();
  const [[vehicle], trips] = await Promise.all([source.vehicles(name), source.trips(name)]);
  if (!vehicle || time === null) return null;
  // A revision may have moved the event a little.
  const near = await source.events({ from: time - MINUTE_MS, to: time + MINUTE_MS }, { vehicle: name });
  const event = near.find(({ id }) => id === parameter("event"));
  const { start, end } = event ?? { start: time, end: time };
  const wide = await loadRoute(source, name, trips, { from: start - SEARCH_MS, to: end + SEARCH_MS });
  const moment = momentOf(wide, start);
  const trip = trips.find(({ trip }) => trip === (event ?? moment.stretch)?.trip);

  const before = wide.fixes.filter((fix) => fix.time < start).slice(-SIDE_FIXES)[0]?.time ?? start;
  const after =
    wide.fixes
      .filter((fix) => fix.time > end)
      .slice(0, SIDE_FIXES)
      .at(-1)?.time ?? end;
  /** @type {Period} */
  const period = { from: Math.min(before, start - SIDE_MS), to: Math.max(after, end + SIDE_MS) + 1 };
  const route = {
    stretches: wide.stretches.filter((it) => overlaps(it, period)),
    fixes: wide.fixes.filter((fix) => period.from <= fix.time && fix.time < period.to),
    events: wide.events.filter((it) => overlaps(it, period)),
  };
  const highlighted = route.stretches.filter((it) =>
    overlaps(it, { from: start, to: Math.max(end, start + 1) }),
  );
  return { vehicle, trip, event, moment, route, highlighted };
}

/** Of a long list, the beginning and the end. @template T @param {string} title @param {string[]} headings @param {T[]} items @param {(item: T) => Child[]} cells @param {(item: T) => boolean} isChosen */
function table(title, headings, items, cells, isChosen) {
  /** @param {T} item */
  const row = (item) =>
    h(
      isChosen(item) ? "tr.chosen" : "tr",
      cells(item).map((cell) => h("td", cell)),
    );
  const leftOut = items.length - MOST_ROWS;
  const rows =
    leftOut > 0
      ? [
          items.slice(0, MOST_ROWS / 2).map(row),
          h("tr", h("td", { colspan: headings.length }, `${counted(leftOut, "row")} left out here`)),
          items.slice(-MOST_ROWS / 2).map(row),
        ]
      : items.map(row);
  const body = h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((text) => h("th", { scope: "col" }, text)),
      ),
    ),
    h("tbody", rows),
  );
  return [
    h("h2", title),
    items.length
      ? h("div.wide", { tabindex: 0, role: "group", "aria-label": title }, body)
      : h("p", "None near this time."),
  ];
}

/** @param {Stretch} it */
const stretchCells = (it) => [
  exactClock(it.start),
  [sampleOf(it), roadName(it), it.toll && " (toll)"],
  String(it.way_id ?? ""),
  distance(it.length_m),
  BASES[basisOf(it)],
  it.road_class !== "unmatched" && it.confidence !== null && confidence(it.confidence),
];

/** @param {Fix} it */
const fixCells = (it) => [
  exactClock(it.time),
  it.lat?.toFixed(6),
  it.lon?.toFixed(6),
  it.speed_mps !== null && speed(it.speed_mps * 3.6),
  it.offset_m !== null && distance(it.offset_m),
  FIX_STATUSES[it.status],
  it.scene && spelt(it.scene),
];

/** @type {Screen} */
export function sheetScreen(main, source, signal) {
  const name = parameter("name");
  const [top, canvas, legend, rest] = [h("div"), h("div.map"), h("div.legend"), h("div")];
  inColumn(main).append(top, canvas, legend, rest);
  const map = routeMap(canvas, legend, source, signal);
  const sheet = new Remote(() => load(source, name), show, signal);
  // A sheet holds still while it is read, but must not outlast its vehicle.
  const known = new Remote(() => source.vehicles(name), dropIfErased, signal);
  if (source.server) known.keepFresh();

  function dropIfErased() {
    if (sheet.value && known.value?.length === 0) sheet.reload();
  }

  function show() {
    sheet.ask(parameter("at"), parameter("event"));
    canvas.hidden = legend.hidden = rest.hidden = !sheet.value;
    if (!sheet.value) render(rest);
    if (sheet.value === null) {
      const reason = "The link names no known vehicle and time. The vehicle may have been erased.";
      return render(top, empty("There is no such sheet", reason));
    }
    if (!sheet.value) return render(top, pending(sheet));
    const { vehicle, trip, event, moment, route, highlighted } = sheet.value;
    const back = link("vehicle", { name, at: parameter("at"), event: event?.id });
    render(
      top,
      h(
        "div.tools.unprinted",
        h("a.grow", { href: back }, "‹ Back to the day"),
        button("Print", () => print(), { class: "primary" }),
      ),
      parameter("event") &&
        !event &&
        notice("The event in this link is no longer in the results. This is what is known of its time."),
      h("h1", h("bdi", name), `: ${headline(moment, event)}`),
      h("p", `${dateAndClock(moment.time)} (${zoneAt(moment.time)})`),
      facts(factsOf(moment, event)),
    );
    const hasRunnerUp = highlighted.some(({ runnerUp }) => runnerUp.length);
    const bases = [...new Set(route.stretches.map(basisOf))];
    render(
      rest,
      h("h2", "How this was decided"),
      facts([
        ["Vehicle class", vehicle.class && spelt(vehicle.class)],
        ["Map", trip?.map ?? "Not recorded"],
        ["OpenStreetMap of", trip?.map === source.about.map?.id && source.about.map?.date.slice(0, 10)],
        ["Camera model", trip && (trip.model ?? "None")],
        ["Trip", trip && String(trip.trip)],
        ["Event", event?.id],
        ["OSM node", event?.node_id && String(event.node_id)],
        ["Sheet made", dateAndClock(source.server?.now() ?? Date.now())],
      ]),
      h(
        "p.small",
        bases.map((basis) => [h("b", `${BASES[basis]}. `), `${TERMS[basis]} `]),
        hasRunnerUp && [h("b", "Runner-up. "), `${TERMS.runner_up} `],
        [h("b", "Confidence. "), `${TERMS.confidence} `],
        "Roads, tolls and limits are those of OpenStreetMap, not of the road's operator. Matched by whichroad.",
      ),
      source.server && h("p.small", location.href),
      table(
        "The route",
        ["From", "Road", "OSM way", "Length", "Evidence", "Confidence"],
        route.stretches,
        stretchCells,
        (it) => highlighted.includes(it),
      ),
      table(
        "The fixes, as received",
        ["Time", "Latitude", "Longitude", "Speed", "From its own road", "Status", "The camera saw"],
        route.fixes,
        fixCells,
        (it) => it === moment.fix,
      ),
    );
    map.show(sheet.value);
    // A long straight stretch must not hide the few metres between two roads.
    const next = route.fixes.findLastIndex(({ time }) => time <= moment.time) + 1;
    const close = [
      ...placesOf(route.fixes.slice(Math.max(0, next - 2), next + 2)),
      ...(moment.at ? [moment.at] : []),
    ];
    map.fit(
      [
        ...close,
        ...(event || !moment.at ? placesOn(highlighted) : highlighted.flatMap(({ runnerUp }) => runnerUp)),
      ],
      18,
    );
  }
  show();
  return show;
}
