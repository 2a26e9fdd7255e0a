// The fleet now: every vehicle on the map and in a list.

/** @import { Place, Screen, Vehicle } from "../../types.js" */
/** @import { Marker } from "../../map/markers.js" */
import { colourKey } from "../../map/legend.js";
import { createMap } from "../../map/map.js";
import { drawMarkers, markersOf } from "../../map/markers.js";
import { cameraTrouble, contactOf, lossesOf } from "../../model/health.js";
import { search } from "../../model/lists.js";
import { amend, link, parameter } from "../../ui/address.js";
import { h, render } from "../../ui/dom.js";
import { button, empty, pending, term } from "../../ui/parts.js";
import { Remote } from "../../ui/remote.js";
import { decimal, listed } from "../../words/amounts.js";
import { ROAD_CLASSES } from "../../words/roads.js";
import { TERMS } from "../../words/terms.js";
import { CONTACTS } from "../../words/trouble.js";
import { besideMap } from "../frame.js";
import { openVehicle, searchForm, vehicleList } from "./list.js";
import { positionAge, statusRow, warningsOf, whereabouts } from "./status.js";

/** @type {{key: string, label: string, meaning?: string, test: (vehicle: Vehicle, now: number) => unknown}[]} */
const FILTERS = [
  { key: "", label: "All", test: () => true },
  .../** @type {const} */ (["reporting", "no_gps", "silent"]).map((key) => ({
    key,
    label: CONTACTS[key],
    meaning: TERMS[key],
    test: /** @type {(vehicle: Vehicle, now: number) => boolean} */ (
      (vehicle, now) => contactOf(vehicle, now) === key
    ),
  })),
  {
    key: "camera",
    label: "Camera trouble",
    meaning: TERMS.camera_trouble,
    test: ({ latest }) => cameraTrouble(latest),
  },
  {
    key: "refused",
    label: "Refused data",
    meaning: TERMS.refused,
    test: (vehicle) => lossesOf(vehicle).length,
  },
];

/** Where the user left the map, if they had moved it. @type {{centre: L.LatLng, zoom: number} | null} */
let steered = null;

/** @type {Screen} */
export function liveFleetScreen(main, source, signal) {
  const { head, list, canvas, legend } = besideMap(main);
  /** @type {Marker[]} */
  let markers = [];
  /** @type {Vehicle[]} */
  let shown = [];
  const map = createMap(canvas, source, (pen, view) => drawMarkers(pen, view, markers), signal);
  const fleet = new Remote(() => source.vehicles(), show, signal);
  const rows = vehicleList(list, show);
  const now = () => source.server?.now() ?? 0;

  // Until the user moves it, the map keeps the listed vehicles in sight.
  let isFitting = false;
  let fittedFor = steered ? parameter("q") + parameter("only") : null;
  if (steered) map.returnTo(steered);
  const remember = () =>
    isFitting || (steered = { centre: map.leaflet.getCenter(), zoom: map.leaflet.getZoom() });
  map.onSteering(remember);
  map.leaflet.on("zoomend", remember).on("moveend", () => steered && remember());
  const placesToFit = () => map.withoutStrays(markers.map(({ at }) => at));
  function fit() {
    [isFitting, steered, fittedFor] = [true, null, parameter("q") + parameter("only")];
    map.fit(placesToFit(), 15);
    isFitting = false;
  }

  function show() {
    const [vehicles, time] = [fleet.value ?? [], now()];
    const filter = FILTERS.find(({ key }) => key === parameter("only")) ?? FILTERS[0];
    shown = search(
      vehicles.filter((vehicle) => filter.test(vehicle, time)),
      parameter("q"),
      (it) => [
        it.vehicle,
        it.class,
        whereabouts(it),
        ROAD_CLASSES[it.latest?.road_class ?? ""],
        ...warningsOf(it, time),
      ],
    );
    const named = new Set(search(shown, parameter("q"), (it) => [it.vehicle]));
    shown.sort((a, b) => +named.has(b) - +named.has(a));
    /** @param {typeof filter} it */
    const chip = (it) =>
      h(
        "button.chip",
        { "aria-pressed": it === filter, title: it.meaning, onclick: () => amend({ only: it.key }) },
        `${it.label} `,
        h("b", decimal(vehicles.filter((vehicle) => it.test(vehicle, time)).length)),
      );
    render(
      head,
      h("h1.unseen", "Fleet"),
      vehicles.length > 0 && [
        h("div.tools", searchForm("Find a vehicle or road", shown), button("Fit map", fit)),
        h("div.chips", { role: "group", "aria-label": "Filters" }, FILTERS.map(chip)),
        filter.meaning && h("p.muted", filter.meaning),
      ],
    );
    render(
      list,
      !fleet.value ? pending(fleet) : vehicles.length ? rows(shown, (it) => statusRow(it, time)) : welcome(),
    );

    const hadMarkers = markers.length > 0;
    markers = markersOf(shown, time);
    render(
      legend,
      colourKey(shown.map(({ latest }) => latest?.road_class ?? null)),
      markers.some(({ group }) => group === "off") && h("span", h("i.dot.off"), "On no known road"),
      markers.some(({ isRecent }) => !isRecent) &&
        h("span", h("i.dot.off.hollow"), "Position over 10 minutes old, or GPS lost"),
      markers.length > 0 && term("provisional", "Roads are provisional"),
    );
    const bounds = map.leaflet.getBounds();
    const isNewQuestion = fittedFor !== parameter("q") + parameter("only");
    const hasStrayed = !steered && (!hadMarkers || placesToFit().some((at) => !bounds.contains(at)));
    if (markers.length ? isNewQuestion || hasStrayed : fleet.value && fittedFor === null) fit();
    map.redraw();
  }

  /** @param {Place} at @param {number} reach */
  function vehicleAt({ x, y }, reach) {
    /** @type {Vehicle | undefined} */
    let nearest;
    for (const vehicle of shown) {
      const at = vehicle.latest?.at;
      if (at && Math.hypot(at.x - x, at.y - y) < reach)
        [nearest, reach] = [vehicle, Math.hypot(at.x - x, at.y - y)];
    }
    return nearest;
  }
  map.onPointing("mousemove", (at, reach) => {
    const it = vehicleAt(at, reach);
    canvas.classList.toggle("pointing", Boolean(it));
    canvas.title = it ? listed(it.vehicle, whereabouts(it), positionAge(it, now())) : "";
  });
  map.onPointing("click", (at, reach) => {
    const it = vehicleAt(at, reach);
    if (it) openVehicle(it.vehicle);
  });

  show();
  fleet.keepFresh();
  return show;
}

const welcome = () =>
  empty(
    "No vehicles yet",
    "Connect a phone or a vehicle's computer, or load drives that you have already recorded.",
    [
      h("a.button.primary", { href: link("add") }, "Add your first vehicle"),
      " ",
      h("a.button", { href: link("history") }, "Load a file"),
    ],
  );
