// A route on the map. The colour is the kind of road, and the pattern is how it is known.

/** @import { Line, Place, RoadEvent, Stretch } from "../types.js" */
/** @import { Moment } from "../model/route.js" */
/** @import { View } from "./map.js" */
import { placeIfAny } from "../model/geometry.js";
import { basisOf, isInDoubt, isMeasured } from "../model/route.js";
import { colour } from "../ui/dom.js";
import { roadGroup } from "../words/roads.js";

/** @typedef {CanvasRenderingContext2D} Pen */

const DASHES = { gps: [], camera: [], inferred: [7, 6], unmatched: [2.5, 3.5], gap: [12, 7] };
/** A guess is also pale, since the dashes of two passes over one road can fill each other in. @type {Record<string, number>} */
const OPACITY = { inferred: 0.55 };
/** @type {Record<string, {letter: string, fill: string, ink: string}>} */
export const BADGES = {
  toll_point: { letter: "T", fill: "toll", ink: "ink" },
  speeding: { letter: "S", fill: "alarm", ink: "white" },
  forbidden: { letter: "!", fill: "alarm", ink: "white" },
  stop: { letter: "P", fill: "white", ink: "ink" },
};

/** Lines that meet are joined, so that dashes run on across short stretches. @param {View} view @param {Place[][]} lines */
function pathOf(view, lines) {
  const path = new Path2D();
  let [lastX, lastY] = [NaN, NaN];
  for (const line of lines) {
    line.forEach((at, k) => {
      const [x, y] = [view.x(at), view.y(at)];
      const isNear = Math.abs(x - lastX) + Math.abs(y - lastY) < 1;
      if (isNear && k < line.length - 1) return;
      if (k) path.lineTo(x, y);
      else path.moveTo(x, y);
      [lastX, lastY] = [x, y];
    });
  }
  return path;
}

/** @param {Pen} pen @param {Path2D} path @param {string} name of the colour @param {number} width @param {number[]} [dashes] */
function stroke(pen, path, name, width, dashes = []) {
  const isRounded = width > 3; // on a thin line nobody sees it, and a fleet has tens of thousands of corners
  Object.assign(pen, {
    strokeStyle: colour(name),
    lineWidth: width,
    lineJoin: isRounded ? "round" : "bevel",
  });
  pen.lineCap = dashes.length ? "butt" : isRounded ? "round" : "square";
  pen.setLineDash(dashes);
  pen.stroke(path);
  pen.setLineDash([]);
}

/** Where a road was driven twice, the surer line lies on top. @param {Line} line */
const prominence = (line) =>
  4 * +isMeasured(line) + 2 * +!isInDoubt(line) + +(line.road_class === "motorway");

/** Sorts lines by their look once, and returns what draws them. @param {Line[]} lines */
export function routePainter(lines, width = 4.5) {
  const looks = Map.groupBy(lines, (it) =>
    [roadGroup(it.road_class), basisOf(it), isInDoubt(it), it.toll].join(),
  );
  const groups = [...looks.values()].map((alike) => ({
    first: alike[0],
    lines: alike.map(({ line }) => line),
  }));
  groups.sort((a, b) => prominence(a.first) - prominence(b.first));
  /** @param {Pen} pen @param {View} view */
  return (pen, view) => {
    const paths = groups.map(({ first, lines }) => ({
      first,
      basis: basisOf(first),
      path: pathOf(view, lines),
    }));
    for (const { first, basis, path } of paths) {
      pen.globalAlpha = OPACITY[basis] ?? 1;
      if (first.toll) stroke(pen, path, "toll", width * (basis === "camera" ? 3.4 : 2.6), DASHES[basis]);
    }
    for (const { basis, path } of paths) {
      if (basis !== "camera") continue;
      pen.globalAlpha = 1;
      stroke(pen, path, "camera", width * 2.3);
      stroke(pen, path, "white", width * 1.4);
    }
    for (const { first, basis, path } of paths) {
      pen.globalAlpha = OPACITY[basis] ?? 1;
      stroke(pen, path, roadGroup(first.road_class), basis === "gap" ? width / 3 : width, DASHES[basis]);
      if (isInDoubt(first)) stroke(pen, path, "white", width * 0.42);
    }
    pen.globalAlpha = 1;
  };
}

/** @param {Pen} pen @param {View} view @param {Place} at @param {number} radius @param {string} fill @param {string} edge */
function disc(pen, view, at, radius, fill, edge, edgePx = 2) {
  const path = new Path2D();
  path.arc(view.x(at), view.y(at), radius, 0, 2 * Math.PI);
  pen.fillStyle = colour(fill);
  pen.fill(path);
  stroke(pen, path, edge, edgePx);
}

/** @param {Pen} pen @param {View} view @param {Place[]} places */
export function drawFixes(pen, view, places) {
  const radius = view.zoom >= 15 ? 3 : 2;
  let [lastX, lastY] = [NaN, NaN];
  for (const at of places) {
    if (!view.shows(at) || Math.hypot(view.x(at) - lastX, view.y(at) - lastY) < 2 * radius) continue;
    [lastX, lastY] = [view.x(at), view.y(at)];
    disc(pen, view, at, radius, "ink", "white", 1);
  }
}

/** @param {Pen} pen @param {View} view @param {RoadEvent[]} events */
export function drawEvents(pen, view, events) {
  Object.assign(pen, { font: "700 11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const { kind, lat, lon, evidence } of events) {
    const at = placeIfAny(lat, lon);
    if (!at || !(kind in BADGES)) continue;
    const { letter, fill, ink } = BADGES[kind];
    pen.globalAlpha = OPACITY[evidence] ?? 1;
    disc(pen, view, at, 8, fill, ink, 1.2);
    pen.fillStyle = colour(ink);
    pen.fillText(letter, view.x(at), view.y(at) + 0.5);
    pen.globalAlpha = 1;
  }
}

/** To go under the route. @param {Pen} pen @param {View} view @param {Stretch[]} stretches */
export function drawChosen(pen, view, stretches) {
  stroke(
    pen,
    pathOf(
      view,
      stretches.map(({ line }) => line),
    ),
    "glow",
    22,
  );
}

/** To go over the route, whose edges would hide a road just beside it. @param {Pen} pen @param {View} view @param {Stretch[]} stretches */
export function drawRunnersUp(pen, view, stretches) {
  const runnersUp = pathOf(
    view,
    stretches.map(({ runnerUp }) => runnerUp),
  );
  stroke(pen, runnersUp, "white", 4.5);
  stroke(pen, runnersUp, "runner-up", 3, [9, 3, 2, 3]);
}

/** A ring where the route puts the vehicle, tied to the fix of that very time if there is one. @param {Pen} pen @param {View} view @param {Moment} moment @param {boolean} hasBadge whether the ring must go round one */
export function drawMoment(pen, view, { at, fix, time }, hasBadge) {
  const measured = fix?.time === time ? placeIfAny(fix.lat, fix.lon) : null;
  if (at && measured) stroke(pen, pathOf(view, [[at, measured]]), "ink", 1.5);
  if (measured) disc(pen, view, measured, 4, "ink", "white", 1);
  if (at) disc(pen, view, at, hasBadge ? 11 : 7, "white", "ink", 3);
}
