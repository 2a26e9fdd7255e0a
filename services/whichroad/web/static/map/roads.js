// The map's own roads, drawn as tiles so that no tile server is needed.

/** @import { RoadTile, Source } from "../types.js" */
import { sharpPen } from "../ui/dom.js";

const TILE_PX = 512;
const CASED_FROM_ZOOM = 15;
const RETRY_MS = 5000;
/** By road class. The width is in pixels at zoom 15. */
const ROADS = [
  { width: 5, fill: "#f0e2da", casing: "#d6c2b6" },
  { width: 4.5, fill: "#f4ecdd", casing: "#d8cdb8" },
  { width: 4, fill: "#faf6e8", casing: "#d5d0bf" },
  { width: 3.5, fill: "#fff", casing: "#cdd1d6" },
  { width: 3, fill: "#fff", casing: "#d1d5da" },
  { width: 2.2, fill: "#fff", casing: "#d8dbdf" },
  { width: 2.2, fill: "#fff", casing: "#d8dbdf" },
  { width: 1.2, fill: "#fff", casing: "#dfe2e6" },
  { width: 1, fill: "#bcd9e8", casing: "#bcd9e8" },
];

/** @param {Source} source @param {L.LatLngBounds} bounds */
export function roadLayer(source, bounds) {
  const layer = L.gridLayer({ bounds, tileSize: TILE_PX, noWrap: true, updateWhenZooming: false });
  /** @param {L.Coords} coordinates @param {L.DoneCallback} done */
  function createTile({ x, y, z }, done) {
    const canvas = document.createElement("canvas");
    async function load() {
      const tile = await source.roads(z - 1, x, y).catch(() => null);
      if (!canvas.isConnected) return;
      if (!tile) return setTimeout(load, RETRY_MS);
      draw(sharpPen(canvas, TILE_PX, TILE_PX), tile, z);
      done(undefined, canvas);
    }
    load();
    return canvas;
  }
  return Object.assign(layer, { createTile });
}

/** @param {CanvasRenderingContext2D} pen @param {RoadTile} tile @param {number} zoom */
function draw(pen, { extent, xy, point_count, road_class, tunnel }, zoom) {
  const [open, covered] = [0, 1].map(() => ROADS.map(() => new Path2D()));
  const scale = TILE_PX / extent;
  let at = 0;
  point_count.forEach((count, line) => {
    const path = (tunnel[line] ? covered : open)[road_class[line]];
    path.moveTo(xy[at++] * scale, xy[at++] * scale);
    while (--count) path.lineTo(xy[at++] * scale, xy[at++] * scale);
  });
  const growth = Math.max(0.3, 1.45 ** (zoom - 15));
  /** @param {Path2D[]} paths @param {"fill" | "casing"} part @param {number} extraPx */
  function stroke(paths, part, extraPx) {
    for (let roadClass = ROADS.length - 1; roadClass >= 0; roadClass--) {
      pen.lineWidth = ROADS[roadClass].width * growth + extraPx;
      pen.strokeStyle = ROADS[roadClass][part];
      pen.stroke(paths[roadClass]);
    }
  }
  const isCased = zoom >= CASED_FROM_ZOOM;
  pen.lineJoin = isCased ? "round" : "bevel";
  pen.setLineDash([5, 4]);
  stroke(covered, "casing", 0);
  pen.setLineDash([]);
  pen.lineCap = isCased ? "round" : "butt";
  stroke(open, "casing", isCased ? 1.6 : 0.6);
  if (isCased) stroke(open, "fill", 0);
}
