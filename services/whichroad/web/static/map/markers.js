// Vehicles on the map. One whose position is not recent is hollow.

/** @import { Place, Vehicle } from "../types.js" */
/** @import { View } from "./map.js" */
import { contactOf } from "../model/health.js";
import { colour, sharpPen } from "../ui/dom.js";
import { roadGroup } from "../words/roads.js";

/** @typedef {{name: string, at: Place, group: string, isRecent: boolean, heading: number | null}} Marker */

/** Up to this many in view are large and show their heading. */
const FEW = 300;
const LABELLED = 60;
const MOVING_MPS = 1;
const SHAPES = {
  arrow: { side: 28, edge: 2, path: "M0-11 8.5 9 0 5-8.5 9Z" },
  dot: { side: 18, edge: 2, path: "M-6.5 0a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0" },
  speck: { side: 10, edge: 1, path: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0" },
};

/** @param {Vehicle[]} vehicles @param {number} now @returns {Marker[]} */
export const markersOf = (vehicles, now) =>
  vehicles.flatMap((vehicle) => {
    const { latest } = vehicle;
    if (!latest?.at) return [];
    const isRecent = contactOf(vehicle, now) === "reporting";
    const heading = isRecent && (latest.speed_mps ?? Infinity) > MOVING_MPS ? latest.heading : null;
    return { name: vehicle.vehicle, at: latest.at, group: roadGroup(latest.road_class), isRecent, heading };
  });

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Marker[]} markers */
export function drawMarkers(pen, view, markers) {
  const visible = markers.filter(({ at }) => view.shows(at));
  for (const marker of visible) {
    const [x, y] = [view.x(marker.at), view.y(marker.at)];
    const shape = visible.length > FEW ? "speck" : marker.heading === null ? "dot" : "arrow";
    const [image, { side }] = [sprite(marker, shape), SHAPES[shape]];
    if (shape !== "arrow") {
      pen.drawImage(image, Math.round(x - side / 2), Math.round(y - side / 2), side, side);
      continue;
    }
    pen.save();
    pen.translate(x, y);
    pen.rotate((Number(marker.heading) * Math.PI) / 180);
    pen.drawImage(image, -side / 2, -side / 2, side, side);
    pen.restore();
  }
  if (visible.length <= LABELLED) drawLabels(pen, view, visible);
}

/** @type {Map<string, HTMLCanvasElement>} */
const sprites = new Map();

/** Stamping a picture is many times quicker than filling a path. @param {Marker} marker @param {keyof typeof SHAPES} shape */
function sprite({ group, isRecent }, shape) {
  const key = group + shape + isRecent;
  let canvas = sprites.get(key);
  if (!canvas) {
    const { side, edge, path } = SHAPES[shape];
    sprites.set(key, (canvas = document.createElement("canvas")));
    const pen = sharpPen(canvas, side, side);
    pen.translate(side / 2, side / 2);
    [pen.fillStyle, pen.strokeStyle] = (isRecent ? [group, "white"] : ["white", group]).map(colour);
    Object.assign(pen, { lineWidth: edge, lineJoin: "round" });
    pen.fill(new Path2D(path));
    pen.stroke(new Path2D(path));
  }
  return canvas;
}

/** A name is left out where it would cover another name or a marker. @param {CanvasRenderingContext2D} pen @param {View} view @param {Marker[]} markers */
function drawLabels(pen, view, markers) {
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  Object.assign(pen, {
    fillStyle: colour("ink"),
    strokeStyle: colour("white"),
    lineWidth: 4,
    lineJoin: "round",
  });
  const taken = markers.map(({ at }) => ({ x: view.x(at), y: view.y(at), half: 7 }));
  for (const { name, at } of markers) {
    const text = name.length > 24 ? `${name.slice(0, 23)}…` : name;
    const [x, half] = [view.x(at), pen.measureText(text).width / 2 + 2];
    const y = [view.y(at) - 20, view.y(at) + 20].find((y) =>
      taken.every((box) => Math.abs(box.x - x) > box.half + half || Math.abs(box.y - y) > 14),
    );
    if (y === undefined) continue;
    taken.push({ x, y, half });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }
}
