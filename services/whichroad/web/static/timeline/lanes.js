// Drawing the timeline: a lane each for the road, its confidence, tolls and events, the camera and the fixes.

/** @import { Period, Stretch } from "../types.js" */
/** @import { Route } from "../model/route.js" */
import { basisOf, isInDoubt, isMeasured } from "../model/route.js";
import { HOUR_MS, MINUTE_MS, clock, exactClock, offsetMs, overlaps } from "../model/time.js";
import { colour } from "../ui/dom.js";
import { roadGroup } from "../words/roads.js";

/** @typedef {CanvasRenderingContext2D} Pen */
/** @typedef {{label: string, top: number, height: number}} Lane */

export const GUTTER_PX = 76;
export const HEIGHT_PX = 138;
const ROAD = { label: "Road", top: 4, height: 18 };
const CONFIDENCE = { label: "Confidence", top: 26, height: 22 };
const TOLL = { label: "Toll", top: 52, height: 12 };
const EVENTS = { label: "Events", top: 68, height: 12 };
const CAMERA = { label: "Camera", top: 84, height: 12 };
const FIXES = { label: "GPS fixes", top: 100, height: 12 };
const AXIS_PX = 127;
const TICKS_MS = [1, 5, 15, 30]
  .map((s) => s * 1000)
  .concat(
    [1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE_MS),
    [1, 2, 3, 6, 12].map((hours) => hours * HOUR_MS),
  );
const TICK_ROOM_PX = 76;
/** A view speaks for the time up to the next, but not for longer than this. */
const VIEW_MS = 15_000;
/** @type {Record<string, string>} */
const EVENT_COLOURS = {
  speeding: "alarm",
  forbidden: "alarm",
  stop: "off",
  jam: "scene-dense_traffic",
  tunnel: "ink",
};

/** @param {Pen} pen @param {number} width @param {Route} route @param {Period} shown @param {(number | null)[]} cursors the chosen time, and the one pointed at */
export function drawLanes(pen, width, { stretches, fixes, events }, shown, cursors) {
  /** @param {number} time */
  const x = (time) => GUTTER_PX + ((time - shown.from) / (shown.to - shown.from)) * (width - GUTTER_PX);
  /** @param {string} name @param {number} start @param {number} end @param {Omit<Lane, "label">} lane */
  function bar(name, start, end, { top, height }, leastPx = 1) {
    const [left, right] = [Math.max(GUTTER_PX, x(start)), Math.min(width, x(end))];
    pen.fillStyle = colour(name);
    if (right >= left)
      pen.fillRect(Math.floor(left), top, Math.max(leastPx, Math.ceil(right) - Math.floor(left)), height);
  }
  /** Cuts slots out of a bar, as the map dashes a line. @param {Stretch} stretch @param {Lane} lane @param {number} step */
  function dash({ start, end }, { top, height }, step) {
    const [left, right] = [Math.max(GUTTER_PX, x(start)), Math.min(width, x(end))];
    pen.fillStyle = colour("paper");
    for (let at = Math.round(left); at < Math.round(right); at++)
      if (at % step < step / 2) pen.fillRect(at, top, 1, height);
  }

  Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
  for (const lane of [ROAD, CONFIDENCE, TOLL, EVENTS, CAMERA, FIXES]) {
    bar("paper", shown.from, shown.to, lane);
    pen.fillStyle = colour("muted");
    pen.fillText(lane.label, 0, lane.top + lane.height / 2);
  }

  const inSight = stretches.filter((stretch) => overlaps(stretch, shown));
  for (const stretch of inSight) {
    const { start, end, confidence } = stretch;
    const basis = basisOf(stretch);
    bar(roadGroup(stretch.road_class), start, end, basis === "gap" ? { top: ROAD.top + 8, height: 2 } : ROAD);
    if (isInDoubt(stretch)) bar("white", start, end, { top: ROAD.top + 6, height: 6 });
    if (basis === "camera")
      for (const top of [-2, ROAD.height - 2]) bar("camera", start, end, { top: ROAD.top + top, height: 4 });
    if (stretch.toll) bar("toll", start, end, TOLL);
    if (isMeasured(stretch)) {
      const height = Math.max(1, (confidence ?? 0) * CONFIDENCE.height);
      bar("level", start, end, { top: CONFIDENCE.top + CONFIDENCE.height - height, height });
    }
  }
  for (const stretch of inSight.filter((stretch) => !isMeasured(stretch))) {
    for (const lane of [ROAD, TOLL]) dash(stretch, lane, basisOf(stretch) === "unmatched" ? 4 : 6);
  }
  for (const { kind, start, end, evidence } of events) {
    if (kind === "toll_point") bar(evidence === "inferred" ? "level" : "ink", start, end, TOLL, 2);
    else if (kind in EVENT_COLOURS) bar(EVENT_COLOURS[kind], start, end, EVENTS, 2);
  }
  let lastPx = NaN;
  for (const { time, scene, lat, status } of fixes) {
    if (time + VIEW_MS < shown.from || time > shown.to || Math.floor(x(time)) === lastPx) continue;
    lastPx = Math.floor(x(time));
    if (scene) bar(`scene-${scene}`, time, time + VIEW_MS, CAMERA);
    if (lat !== null) bar(status === "matched" ? "muted" : "alarm", time, time, FIXES);
  }

  const step = TICKS_MS.find((ms) => x(shown.from + ms) - GUTTER_PX > TICK_ROOM_PX) ?? 24 * HOUR_MS;
  const offset = offsetMs(shown.from);
  pen.textAlign = "center";
  for (let time = Math.ceil((shown.from + offset) / step) * step - offset; time <= shown.to; time += step) {
    bar("muted", time, time, { top: AXIS_PX - 13, height: 4 });
    const isCovered = cursors.some((cursor) => cursor !== null && Math.abs(x(cursor) - x(time)) < 56);
    if (!isCovered && x(time) < width - 24)
      pen.fillText((step < MINUTE_MS ? exactClock : clock)(time), x(time), AXIS_PX);
  }
  cursors.forEach((time, isPointed) => {
    if (time === null || time < shown.from || time > shown.to) return;
    bar(isPointed ? "muted" : "ink", time, time, { top: 0, height: AXIS_PX - 8 }, isPointed ? 1 : 2);
    const middle = Math.min(x(time), width - 30);
    pen.fillRect(middle - 30, AXIS_PX - 8, 60, 16);
    pen.fillStyle = colour("white");
    pen.fillText(exactClock(time), middle, AXIS_PX);
  });
}
