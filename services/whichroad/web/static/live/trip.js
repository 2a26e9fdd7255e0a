// A trip: raw GPS against the route, and the route that GPS alone would have given where they differ.

import { download, json, rows } from "./api.js";
import { action, bar, byId, dot, fill, h, someOf, stat } from "./dom.js";
import { fit, map, onPointing, place, showLegend, sketch } from "./map.js";
import { timeline } from "./timeline.js";
import { CLASSES, classColour, clock, distance, duration, roadName } from "./words.js";

const INK = "#17212e";
const layers = { route: true, fixes: true, rivals: true };

/** Returns the function that loads a row of /api/trips and shows it, in `panel` and on the map. */
export function tripView(panel, signal) {
  let trip = { id: null, stretches: [], rivals: [], fixes: [] };
  const redraw = sketch((pen, view) => draw(pen, view, trip), signal);
  const cursor = L.marker([0, 0], { icon: L.divIcon({ className: "cursor", iconSize: [18, 18] }), interactive: false });
  const strip = timeline(byId("timeline"), signal, (fix, chosen) => {
    if (!fix?.onRoad) return cursor.remove();
    cursor.setLatLng(fix.onRoad).addTo(map);
    if (chosen) map.setView(fix.onRoad, Math.max(map.getZoom(), 16), { animate: false });
  });
  onPointing("mousemove", () => trip.fixes, (fix) => fix && strip.pointAt(fix.ms), signal);
  signal.addEventListener("abort", () => cursor.remove());

  function toggle(layer, label) {
    const onchange = ({ target }) => {
      layers[layer] = target.checked;
      redraw();
    };
    return h("label", h("input", { type: "checkbox", checked: layers[layer], onchange }), h(`i.key.${layer}`), label);
  }

  return async (summary) => {
    const earlier = trip.id;
    trip = await load(summary, signal);
    fill(panel, describe(summary, trip));
    strip.show(trip);
    showLegend(toggle("route", "Route"), toggle("fixes", "Raw GPS"), trip.rivals.length && toggle("rivals", "GPS alone"));
    if (trip.id !== earlier) {
      map.invalidateSize();
      const route = trip.stretches.flatMap(({ line }) => line);
      fit(route.length ? route : trip.fixes.map(({ at }) => at).filter(Boolean));
    }
    redraw();
  };
}

async function load({ vehicle, trip }, signal) {
  const lines = async (line) => {
    const { features } = await json("stretches", { vehicle, trip, line, format: "geojson" }, { signal });
    return features.map(({ properties, geometry }) => ({
      ...properties,
      line: geometry?.coordinates.map(([lon, lat]) => place(lat, lon)) ?? [],
      startMs: Date.parse(properties.start),
      endMs: Date.parse(properties.end),
    }));
  };
  const [stretches, contested, fixes] = await Promise.all([
    lines("route"),
    lines("runner_up"),
    rows("fixes", { vehicle, trip }, { signal }),
  ]);
  for (const fix of fixes) {
    fix.ms = Date.parse(fix.time);
    fix.at = fix.lat === null ? null : place(fix.lat, fix.lon);
    fix.onRoad = fix.road_lat === null ? fix.at : [fix.road_lat, fix.road_lon];
  }
  return { id: trip, stretches, fixes, rivals: contested.filter(({ evidence }) => evidence === "camera") };
}

function draw(pen, view, { stretches, rivals, fixes }) {
  function stroke(lines, strokeStyle, lineWidth, dash = []) {
    pen.beginPath();
    for (const { line } of lines) line.forEach((at, k) => pen[k ? "lineTo" : "moveTo"](view.x(at), view.y(at)));
    Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "round", lineCap: dash.length ? "butt" : "round" });
    pen.setLineDash(dash);
    pen.stroke();
  }
  if (layers.route) {
    stroke(stretches, "#fff", 8);
    for (const roadClass of Object.keys(CLASSES).reverse()) {
      const ofClass = stretches.filter((stretch) => stretch.road_class === roadClass);
      stroke(ofClass, classColour(roadClass), 5, roadClass === "unmatched" ? [2, 4] : []);
    }
  }
  if (layers.rivals) stroke(rivals, INK, 2, [6, 4]);
  if (layers.fixes) {
    const radius = view.zoom >= 16 ? 2.6 : 1.7;
    let [lastX, lastY] = [Infinity, Infinity];
    pen.fillStyle = `${INK}b0`;
    for (const { at } of fixes) {
      // Zoomed out, the dots would otherwise paint over the route.
      if (!at || !view.shows(at) || Math.hypot(view.x(at) - lastX, view.y(at) - lastY) < 4 * radius) continue;
      [lastX, lastY] = [view.x(at), view.y(at)];
      pen.beginPath();
      pen.arc(lastX, lastY, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

const length = (stretches) => stretches.reduce((metres, { length_m }) => metres + length_m, 0);

function describe({ vehicle, trip, start, end }, { stretches }) {
  const byClass = Object.keys(CLASSES)
    .map((key) => [key, length(stretches.filter(({ road_class }) => road_class === key))])
    .filter(([, metres]) => metres > 0);
  const overruled = legs(stretches, ({ evidence, contested }) => evidence === "camera" && contested);
  const file = (label, table, format) =>
    action(label, () => download(table, { vehicle, trip, format }, `${vehicle}-${start.slice(0, 16)}-${table}.${format}`));
  return [
    h(
      "section",
      h(
        "div.stats",
        stat(distance(length(stretches)), "driven"),
        stat(duration(Date.parse(end) - Date.parse(start)), `from ${clock(start)}`),
        stat(distance(length(stretches.filter(({ toll }) => toll))), "on toll roads"),
      ),
      bar(byClass.map(([key, metres]) => [classColour(key), metres, CLASSES[key]])),
      h("div.keys", byClass.map(([key, metres]) => h("span", dot(classColour(key)), `${CLASSES[key]} ${distance(metres)}`))),
      stretches.some(({ final }) => !final) && h("p.muted", "The end of this route is provisional."),
    ),
    legList("Where the camera overruled GPS", overruled, 4),
    legList("Roads", legs(stretches, () => true), 30),
    h(
      "section",
      h("h3", "Export this trip"),
      h("div.inline", file("Stretches CSV", "stretches", "csv"), file("Fixes CSV", "fixes", "csv"), file("GeoJSON", "stretches", "geojson")),
    ),
  ];
}

/** The wanted stretches, grouped where one follows another on a road of the same name and class. */
function legs(stretches, wanted) {
  const found = [];
  stretches.forEach((stretch, k) => {
    if (!wanted(stretch)) return;
    const before = stretches[k - 1];
    const goesOn = before && wanted(before) && before.name === stretch.name && before.road_class === stretch.road_class;
    if (goesOn) found.at(-1).push(stretch);
    else found.push([stretch]);
  });
  return found;
}

function legList(title, legs, step) {
  const row = (leg) =>
    h(
      "button.leg",
      { onclick: () => fit(leg.flatMap(({ line }) => line), 17) },
      h("span.muted", clock(leg[0].start)),
      dot(classColour(leg[0].road_class)),
      h("span.grow", roadName(leg[0])),
      ["toll", "tunnel"].map((tag) => leg.some((stretch) => stretch[tag]) && h("span.chip", tag)),
      h("span.muted", distance(length(leg))),
    );
  const list = h("div");
  return legs.length > 0 && h("section", h("h3", title), list, someOf(legs, row, list, step));
}
