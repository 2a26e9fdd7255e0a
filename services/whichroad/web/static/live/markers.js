// Vehicles on the map.

import { h } from "./dom.js";
import { isActive } from "./fleet.js";
import { sketch } from "./map.js";
import { classColour } from "./words.js";

const FEW = 300; // up to this many in view glide and show their heading
const LABELLED = 60;
const GLIDE_MS = 700;
const SPRITE_PX = 28;
const MOVING_MPS = 1;

/** Returns the function that shows a list of vehicles. */
export function vehicleMarkers(signal) {
  let [vehicles, inView, shownAt] = [[], 0, 0];
  const glides = () => inView <= FEW && !matchMedia("(prefers-reduced-motion)").matches;

  const redraw = sketch((pen, view) => {
    const visible = vehicles.filter((vehicle) => vehicle.at && view.shows(vehicle.at));
    inView = visible.length;
    const left = glides() ? Math.max(0, 1 - (performance.now() - shownAt) / GLIDE_MS) ** 2 : 0;
    const between = (axis, { at, cameFrom }) => axis(at) + left * (axis(cameFrom) - axis(at));
    const marks = visible.map((vehicle) => [vehicle, between(view.x, vehicle), between(view.y, vehicle)]);
    for (const mark of marks) drawMarker(pen, ...mark, inView <= FEW);
    if (inView <= LABELLED) drawLabels(pen, marks);
  }, signal);

  function animate() {
    redraw();
    if (glides() && performance.now() - shownAt < GLIDE_MS + 50) requestAnimationFrame(animate);
  }

  return (shown, moved) => {
    vehicles = shown;
    const anyMoved = moved && shown.some(({ at, cameFrom }) => at && (at.x !== cameFrom.x || at.y !== cameFrom.y));
    if (anyMoved) shownAt = performance.now();
    (anyMoved ? animate : redraw)();
  };
}

function drawMarker(pen, vehicle, x, y, large) {
  const active = isActive(vehicle);
  const pointed = large && active && vehicle.heading !== null && (vehicle.speed_mps ?? Infinity) > MOVING_MPS;
  const image = sprite(classColour(vehicle.road_class), pointed ? "arrow" : large ? "dot" : "speck", active);
  const size = image.width / devicePixelRatio;
  if (!pointed) return pen.drawImage(image, Math.round(x - size / 2), Math.round(y - size / 2), size, size);
  pen.save();
  pen.translate(x, y);
  pen.rotate((vehicle.heading * Math.PI) / 180);
  pen.drawImage(image, -size / 2, -size / 2, size, size);
  pen.restore();
}

const sprites = new Map();
const SHAPES = {
  arrow: "M0-11 8.5 9 0 5-8.5 9Z",
  dot: "M-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0",
  speck: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
};

/** Stamping a picture is many times quicker than filling a path. */
function sprite(colour, shape, active) {
  const key = colour + shape + active;
  if (!sprites.has(key)) {
    const side = Math.round((shape === "speck" ? 10 : SPRITE_PX) * devicePixelRatio);
    const pen = h("canvas", { width: side, height: side }).getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, side / 2, side / 2);
    [pen.fillStyle, pen.strokeStyle] = active ? [colour, "#fff"] : ["#fff", colour];
    pen.lineWidth = shape === "speck" ? 1 : 2;
    pen.lineJoin = "round";
    pen.fill(new Path2D(SHAPES[shape]));
    pen.stroke(new Path2D(SHAPES[shape]));
    sprites.set(key, pen.canvas);
  }
  return sprites.get(key);
}

/** A name is left out where it would cover another name or a marker. */
function drawLabels(pen, marks) {
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", lineJoin: "round" });
  Object.assign(pen, { fillStyle: "#17212e", strokeStyle: "#fff", lineWidth: 4 });
  const taken = marks.map(([, x, y]) => [x, y, 7]);
  for (const [{ vehicle }, x, markY] of marks) {
    const text = vehicle.length > 24 ? `${vehicle.slice(0, 23)}…` : vehicle;
    const half = pen.measureText(text).width / 2 + 2;
    const free = (y) => taken.every((box) => Math.abs(box[0] - x) > box[2] + half || Math.abs(box[1] - y) > 14);
    const y = [markY - 20, markY + 20].find(free);
    if (y === undefined) continue;
    taken.push([x, y, half]);
    pen.strokeText(text, x, y + 4);
    pen.fillText(text, x, y + 4);
  }
}
