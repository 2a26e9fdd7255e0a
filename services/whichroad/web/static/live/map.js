// The map, with its roads drawn from the server's graph, and canvases to draw on over it.

import { json } from "./api.js";
import { byId, fill, h } from "./dom.js";

const TILE_PX = 512;
const TILE_RETRY_MS = 5000;
// By road class: the width in pixels at zoom 15, the fill and the casing.
const ROADS = [
  [5, "#f3d9c8", "#dcb9a2"],
  [4.5, "#f6e6cc", "#dcc8a6"],
  [4, "#fbf3d9", "#d6cdb0"],
  [3.5, "#fff", "#c9ced4"],
  [3, "#fff", "#cdd2d8"],
  [2.2, "#fff", "#d4d8dd"],
  [2.2, "#fff", "#d4d8dd"],
  [1.2, "#fff", "#dde1e5"],
  [1, "#bcd9e8", "#bcd9e8"],
];

export let map;
const legend = h("div.legend");

/** A position as Leaflet has it, with `x` and `y` in pixels at zoom 0, so that drawing only has to scale. */
export function place(lat, lng) {
  const { x, y } = L.CRS.EPSG3857.latLngToPoint({ lat, lng }, 0);
  return { lat, lng, x, y };
}

export function createMap(roadMap, tileUrl) {
  map = L.map(byId("map"), { zoomControl: false, minZoom: 2, maxZoom: 19, zoomSnap: 0.5 });
  map.attributionControl.setPrefix(false).addAttribution("© OpenStreetMap contributors");
  L.control.zoom({ position: "topright" }).addTo(map);
  L.control.scale({ position: "bottomright" }).addTo(map);
  Object.assign(L.control({ position: "bottomleft" }), { onAdd: () => legend }).addTo(map);
  L.DomEvent.disableClickPropagation(legend);
  new ResizeObserver(() => map.getContainer().offsetWidth && map.invalidateSize()).observe(map.getContainer());

  map.setView([25, 0], 2);
  if (tileUrl) L.tileLayer(tileUrl, { maxZoom: 19, opacity: 0.6 }).addTo(map);
  if (roadMap) {
    const bounds = L.latLngBounds(roadMap.bounds.slice(0, 2), roadMap.bounds.slice(2));
    map.fitBounds(bounds, { animate: false });
    if (!tileUrl) new Roads({ bounds, tileSize: TILE_PX, noWrap: true, updateWhenZooming: false }).addTo(map);
  }
}

export function showLegend(...entries) {
  fill(legend, entries).hidden = !legend.children.length;
}

export function fit(places, maxZoom = 16) {
  if (places.length) map.fitBounds(L.latLngBounds(places), { padding: [48, 48], maxZoom, animate: false });
}

const Roads = L.GridLayer.extend({
  createTile({ x, y, z }, done) {
    const canvas = h("canvas", { width: TILE_PX * devicePixelRatio, height: TILE_PX * devicePixelRatio });
    const load = () =>
      json(`roads/${z - 1}/${x}/${y}`).then(
        (tile) => done(drawRoads(canvas, tile, z), canvas),
        () => setTimeout(() => canvas.isConnected && load(), TILE_RETRY_MS),
      );
    load();
    return canvas;
  },
});

function drawRoads(canvas, { extent, xy, point_count, road_class, tunnel }, zoom) {
  const [open, covered] = [0, 1].map(() => ROADS.map(() => new Path2D()));
  let at = 0;
  point_count.forEach((count, line) => {
    const path = (tunnel[line] ? covered : open)[road_class[line]];
    path.moveTo(xy[at++], xy[at++]);
    while (--count) path.lineTo(xy[at++], xy[at++]);
  });
  const pen = canvas.getContext("2d");
  const pixel = extent / TILE_PX;
  const growth = Math.max(0.3, 1.45 ** (zoom - 15));
  pen.scale(canvas.width / extent, canvas.height / extent);
  pen.lineJoin = "round";
  function stroke(paths, colourAt, extraPx) {
    for (let roadClass = ROADS.length - 1; roadClass >= 0; roadClass--) {
      pen.lineWidth = (ROADS[roadClass][0] * growth + extraPx) * pixel;
      pen.strokeStyle = ROADS[roadClass][colourAt];
      pen.stroke(paths[roadClass]);
    }
  }
  pen.setLineDash([5 * pixel, 4 * pixel]);
  stroke(covered, 2, 0);
  pen.setLineDash([]);
  pen.lineCap = "round";
  stroke(open, 2, zoom >= 13 ? 1.6 : 0.6);
  if (zoom >= 13) stroke(open, 1, 0);
  return null;
}

const Sketch = L.Canvas.extend({
  _draw() {
    const scale = 2 ** this._map.getZoom();
    const origin = this._map.getPixelOrigin();
    const { min, max } = this._bounds;
    const x = (at) => at.x * scale - origin.x;
    const y = (at) => at.y * scale - origin.y;
    const shows = (at) => x(at) > min.x && x(at) < max.x && y(at) > min.y && y(at) < max.y;
    this._ctx.save();
    this.options.draw(this._ctx, { x, y, shows, zoom: this._map.getZoom() });
    this._ctx.restore();
  },
});

/**
 * One canvas for many shapes, since a Leaflet layer for each would not stay fluid. `draw(pen, view)` is
 * called whenever the map has moved, and by the function that this returns.
 */
export function sketch(draw, signal) {
  const layer = new Sketch({ draw, padding: 0.2 }).addTo(map);
  layer._container.style.pointerEvents = "none";
  signal.addEventListener("abort", () => layer.remove());
  return () => signal.aborted || layer._redraw();
}

/** Calls `handle(item, event)` with the item whose `at` is under the pointer, if there is one. */
export function onPointing(type, items, handle, signal) {
  function listener(event) {
    const pointer = place(event.latlng.lat, event.latlng.lng);
    let [nearest, least] = [null, (16 / 2 ** map.getZoom()) ** 2];
    for (const item of items()) {
      const squared = item.at ? (item.at.x - pointer.x) ** 2 + (item.at.y - pointer.y) ** 2 : Infinity;
      if (squared < least) [nearest, least] = [item, squared];
    }
    handle(nearest, event);
  }
  map.on(type, listener);
  signal.addEventListener("abort", () => map.off(type, listener));
}
