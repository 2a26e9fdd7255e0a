// The map: roads beneath, then the whole fleet's routes or one vehicle's route and fixes.

const map = L.map("map", { preferCanvas: true, zoomSnap: 0.25, maxZoom: 20, worldCopyJump: true }).setView([20, 0], 2);
map.attributionControl.setPrefix("Leaflet").addAttribution("© OpenStreetMap contributors");
L.control.scale({ metric: data.units === "km", imperial: data.units === "mi" }).addTo(map);

const ROAD_WIDTHS = [3.5, 3, 2.5, 2, 1.6, 1.2, 1.2, 0.8, 0.8];
const FIX_COLOUR = colourOf("ink");
const RIVAL_COLOUR = colourOf("rival");
const UNMATCHED = labels.roadClass.indexOf("unmatched");
const MOST_FIX_MARKERS = 20000;

const classStyle = (code) => ({ color: classColours[code], dashArray: code === UNMATCHED ? "2 7" : null });

// One layer for each class, major roads last: Leaflet draws a few large layers far faster than many small.
function layerByClass(lines, rows, classOf, style) {
  const groups = labels.roadClass.map(() => []);
  for (const row of rows) if (lines.count[row] > 1) groups[classOf[row]].push(lineOf(lines, row));
  const layers = groups.map((group, code) => L.polyline(group, { interactive: false, ...style(code) }));
  return L.featureGroup(layers.filter((layer) => !layer.isEmpty()).reverse());
}

const everyLine = (lines) => range(0, lines.count.length);
map.createPane("roads").style.zIndex = 300;
layerByClass(roads, everyLine(roads), roads.roadClass, (code) => ({
  pane: "roads",
  color: code <= 1 ? "#bcb8ad" : "#d3d0c7",
  weight: ROAD_WIDTHS[code],
})).addTo(map);

const fleetLayer = layerByClass(driven, everyLine(driven), driven.roadClass, (code) => ({ ...classStyle(code), weight: 2.5 }));
const shown = L.featureGroup().addTo(map);
const cursor = L.featureGroup().addTo(map);
let shownRuns = [];

function frame(bounds, maxZoom = 17) {
  map.invalidateSize();
  if (bounds.isValid()) map.fitBounds(bounds, { padding: [24, 24], maxZoom, animate: false });
}

function fixLayer(fixRows) {
  const stride = Math.ceil(fixRows.length / MOST_FIX_MARKERS);
  const positions = fixRows.filter((_, k) => k % stride === 0).map(fixPosition).filter(Boolean);
  const style = { radius: 2.2, weight: 0.8, color: "#fff", fillColor: FIX_COLOUR, fillOpacity: 0.85, interactive: false };
  return L.featureGroup(positions.map((at) => L.circleMarker(at, style)));
}

function replaceShown(...layers) {
  map.closePopup();
  cursor.clearLayers();
  shown.clearLayers();
  for (const layer of layers) shown.addLayer(layer);
}

function drawFleet() {
  shownRuns = [];
  const layer = driven.count.length ? fleetLayer : fixLayer(range(0, fixes.lat.length));
  replaceShown(layer);
  frame(layer.getBounds());
}

function drawVehicle(fixRows, runRows) {
  shownRuns = runRows;
  const route = layerByClass(routes, runRows, runs.roadClass, (code) => ({ ...classStyle(code), weight: 4.5 }));
  const runnersUp = layerByClass(rivals, runRows, runs.roadClass, () => ({ color: RIVAL_COLOUR, weight: 4, dashArray: "5 7" }));
  const dots = fixLayer(fixRows);
  replaceShown(runnersUp, route, dots);
  frame(route.getLayers().length ? route.getBounds() : dots.getBounds());
}

function describeRun(run, at) {
  const facts = listed(className(runs.roadClass[run]), runs.toll[run] && "toll", runs.tunnel[run] && "tunnel", runLength(run));
  const lines = [facts, `${clock(runs.start[run])} to ${clock(runs.end[run])}`, runVerdict(run)];
  const content = element("div", {}, element("b", {}, runName(run)), ...lines.map((line) => element("div", {}, line)));
  L.popup({ autoPan: false }).setLatLng(at).setContent(content).openOn(map);
}

function focusRun(run) {
  const line = lineOf(routes, run);
  frame(L.latLngBounds([...line, ...lineOf(rivals, run)]), 18);
  if (line.length) describeRun(run, line[line.length >> 1]);
}

map.on("click", ({ latlng, layerPoint }) => {
  let nearest = null, nearestPixels = 10;
  for (const run of shownRuns) {
    const points = lineOf(routes, run).map((at) => map.latLngToLayerPoint(at));
    for (let k = 1; k < points.length; k++) {
      const pixels = L.LineUtil.pointToSegmentDistance(layerPoint, points[k - 1], points[k]);
      if (pixels < nearestPixels) [nearest, nearestPixels] = [run, pixels];
    }
  }
  if (nearest !== null) describeRun(nearest, latlng);
});

// Ring a fix, and join it to its place on the road.
function markFix(fix) {
  cursor.clearLayers();
  const ends = [fixPosition(fix), roadPosition(fix)].filter(Boolean);
  const style = { color: FIX_COLOUR, weight: 2, interactive: false };
  if (ends.length) cursor.addLayer(L.polyline(ends, style)).addLayer(L.circleMarker(ends[0], { ...style, radius: 7 }));
  return ends[0];
}
