// The fleet: every vehicle on the map and in a list.

import { now } from "./api.js";
import { byId, dot, empty, failure, fill, h, link, loading, stat } from "./dom.js";
import { fleet, isActive, isIgnored, refresh, watchFleet } from "./fleet.js";
import { fit, map, onPointing, showLegend } from "./map.js";
import { vehicleMarkers } from "./markers.js";
import { CLASSES, IGNORED_CAMERAS, ago, classColour, roadName, sceneName, speed } from "./words.js";

const ROW_PX = 58;
const SPARE_ROWS = 4;
const kept = { search: "", scrollTop: 0, centre: null, zoom: null }; // while another view is open

export function showLive(_, signal) {
  const stats = h("div.stats");
  const search = h("input", { type: "search", value: kept.search, oninput: () => show(false) });
  search.placeholder = search.ariaLabel = "Find a vehicle, road or scene";
  const fitAll = () => fit(shown.map((vehicle) => vehicle.at).filter(Boolean));
  const head = h("div.panel-head", stats, h("div.inline", search, h("button", { onclick: fitAll }, "Fit map")));
  const [state, rows] = [h("div"), h("div.rows")];
  const list = h("div.scroller", { onscroll: showRows }, state, rows);
  fill(byId("panel"), head, list);

  const showMarkers = vehicleMarkers(signal);
  let shown = [];
  let placed = kept.centre !== null;
  if (placed) map.setView(kept.centre, kept.zoom, { animate: false });

  function show(moved) {
    const vehicles = fleet.vehicles ?? [];
    const words = search.value.toLowerCase().split(" ").filter(Boolean);
    shown = words.length ? vehicles.filter((vehicle) => matches(vehicle, words)) : vehicles;
    head.hidden = !vehicles.length;
    fill(stats, totals(vehicles));
    fill(state, !shown.length && nothingToShow());
    rows.style.height = `${shown.length * ROW_PX}px`;
    showRows();
    if (!placed && shown.some((vehicle) => vehicle.at)) {
      placed = true;
      fitAll();
    }
    showMarkers(shown, moved);
    const classes = new Set(shown.map((vehicle) => vehicle.road_class));
    showLegend(Object.keys(CLASSES).map((key) => classes.has(key) && h("span", dot(classColour(key)), CLASSES[key])));
  }

  // Only the rows in sight exist. Each keeps its element, so that a refresh swallows no click and no focus.
  const elements = new Map();
  function showRows() {
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_PX) - SPARE_ROWS);
    const inSight = shown.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
    const names = new Set(inSight.map(({ vehicle }) => vehicle));
    for (const [name, element] of elements) if (!names.has(name) && elements.delete(name)) element.remove();
    inSight.forEach((vehicle, k) => {
      const name = vehicle.vehicle;
      if (!elements.has(name)) {
        elements.set(name, h("a.row", { href: link("vehicle", { name }) }));
        rows.insertBefore(elements.get(name), rows.children[k] ?? null);
      }
      fill(elements.get(name), summary(vehicle)).style.top = `${(first + k) * ROW_PX}px`;
    });
  }

  const tooltip = L.tooltip({ direction: "top", offset: [0, -10] });
  function point(vehicle) {
    map.getContainer().classList.toggle("pointing", Boolean(vehicle));
    if (!vehicle) return tooltip.remove();
    tooltip.setLatLng(vehicle.at).setContent(h("div.row", summary(vehicle))).addTo(map);
  }
  const open = (vehicle) => vehicle && location.assign(link("vehicle", { name: vehicle.vehicle }));
  onPointing("mousemove", () => shown, point, signal);
  onPointing("click", () => shown, open, signal);

  watchFleet((event) => show(Boolean(event) && !fleet.error), signal);
  list.scrollTop = kept.scrollTop;
  signal.addEventListener("abort", () => {
    point(null);
    Object.assign(kept, { search: search.value, scrollTop: list.scrollTop });
    if (placed) Object.assign(kept, { centre: map.getCenter(), zoom: map.getZoom() });
  });
}

function matches({ vehicle, name, road_class, scene }, words) {
  const text = [vehicle, name, CLASSES[road_class], scene].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function totals(vehicles) {
  const active = vehicles.filter(isActive);
  const onMotorway = active.filter((vehicle) => vehicle.road_class === "motorway");
  return [
    stat(vehicles.length.toLocaleString(), vehicles.length === 1 ? "vehicle" : "vehicles"),
    stat(active.length.toLocaleString(), "reporting"),
    stat(onMotorway.length.toLocaleString(), "on a motorway"),
  ];
}

function nothingToShow() {
  if (!fleet.vehicles) return fleet.error ? failure(fleet.error, refresh) : loading("vehicles");
  if (fleet.vehicles.length) return empty("Nothing matches", "Try part of a vehicle's or a road's name.");
  return empty(
    "No vehicles yet",
    "A vehicle appears here with its first position.",
    ["In Traccar Client or OsmAnd, set the server's URL to the gateway's ", h("code", "/osmand?token=…"), "."],
    ["On board, run ", h("code", "whichroad agent"), ". To look around first, ", h("code", "whichroad demo --live"), "."],
  );
}

/** A vehicle's road, scene and age, as the children of a `.row`. */
export function summary(vehicle) {
  const active = isActive(vehicle);
  const moving = active && vehicle.speed_mps !== null && speed(vehicle.speed_mps);
  const age = ago(now() - vehicle.receivedMs);
  return [
    h(active ? "i.dot" : "i.dot.hollow", { style: { color: classColour(vehicle.road_class) } }),
    h("b", { dir: "auto" }, vehicle.vehicle),
    h("span.muted.end", age === "now" && moving ? moving : age),
    h("span.muted.road", roadName(vehicle)),
    sceneChip(vehicle),
  ];
}

export function sceneChip(vehicle) {
  if (isIgnored(vehicle)) return h("span.chip.warning", `${IGNORED_CAMERAS[vehicle.camera][0]} camera`);
  const stale = Date.parse(vehicle.time) - Date.parse(vehicle.scene_time) > 60_000;
  return vehicle.scene && !stale && h("span.chip", { title: "What the camera sees" }, sceneName(vehicle.scene));
}
