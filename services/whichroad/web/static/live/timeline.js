// A trip along time: the road's class, what the camera saw, and the probability of a motorway.

import { dot, fill, h } from "./dom.js";
import { classColour, clock, exactClock, roadName, sceneColour, sceneName } from "./words.js";

const LANES = { road: [0, 16], scene: [22, 16], motorway: [44, 28] }; // top and height, as in layout.css
const HEIGHT_PX = 90;
const LONGEST_SCENE_MS = 30_000; // a view says little about the time after that
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440];

/** `onPoint(fix, chosen)` is told the fix under the pointer, and whether the user asked to go there. */
export function timeline(element, signal, onPoint) {
  let [trip, fromMs, toMs] = [null, 0, 1];
  const [canvas, needle, readout, scenes] = [h("canvas"), h("i.needle"), h("div.readout"), h("div.keys")];
  // Unseen and on top, for touch and the keyboard.
  const slider = h("input", { type: "range", max: 1000, value: 0, ariaLabel: "Time in the trip" });
  const msAt = (share) => fromMs + share * (toMs - fromMs);
  slider.oninput = () => pointAt(msAt(slider.value / slider.max), true);
  slider.onpointermove = (event) => event.buttons || pointAt(msAt(event.offsetX / slider.offsetWidth));
  const labels = h("div.lanes.muted", h("span", "Road"), h("span", "Camera"), h("span", "Motorway?"));
  fill(element, h("div.timeline-head", readout, scenes), labels, h("div.track", canvas, needle, slider));

  const resizing = new ResizeObserver(() => trip && draw(canvas, trip, fromMs, toMs));
  resizing.observe(canvas);
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    element.hidden = true;
  });

  function pointAt(ms, chosen = false) {
    const fix = trip.fixes.reduce((best, fix) => (Math.abs(fix.ms - ms) < Math.abs(best.ms - ms) ? fix : best));
    const stretch = trip.stretches.findLast(({ startMs }) => startMs <= fix.ms);
    needle.hidden = false;
    needle.style.left = `${(100 * (fix.ms - fromMs)) / (toMs - fromMs)}%`;
    const facts = [
      roadName({ ...fix, name: fix.way_id && stretch?.name }),
      fix.scene && `camera: ${sceneName(fix.scene).toLowerCase()}`,
      fix.p_motorway !== null && `${Math.round(100 * fix.p_motorway)}% motorway`,
    ];
    fill(readout, h("b", exactClock(fix.ms)), " ", (slider.ariaValueText = facts.filter(Boolean).join(" · ")));
    onPoint(fix, chosen);
  }

  function show(shown) {
    trip = shown;
    element.hidden = !trip.fixes.length;
    if (element.hidden) return;
    fromMs = trip.fixes[0].ms;
    toMs = Math.max(trip.fixes.at(-1).ms, fromMs + 1000);
    needle.hidden = true;
    fill(readout, h("b", "Timeline"), h("span.muted", " Click to go there on the map"));
    const seen = [...new Set(trip.fixes.map(({ scene }) => scene))].filter(Boolean);
    fill(scenes, seen.map((scene) => h("span", dot(sceneColour(scene)), sceneName(scene))));
    draw(canvas, trip, fromMs, toMs);
  }

  return { show, pointAt };
}

function draw(canvas, { stretches, fixes }, fromMs, toMs) {
  const width = canvas.clientWidth;
  Object.assign(canvas, { width: width * devicePixelRatio, height: HEIGHT_PX * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const x = (ms) => Math.round((width * (ms - fromMs)) / (toMs - fromMs));
  function block([top, height], colour, startMs, endMs, share = 1) {
    pen.fillStyle = colour;
    pen.fillRect(x(startMs), top + height * (1 - share), x(endMs) - x(startMs), height * share);
  }

  for (const lane of Object.values(LANES)) block(lane, "#eef1f4", fromMs, toMs);
  for (const { road_class, startMs, endMs } of stretches) block(LANES.road, classColour(road_class), startMs, endMs);
  fixes.forEach(({ ms, p_motorway }, k) => {
    block(LANES.motorway, `${classColour("motorway")}80`, ms, fixes[k + 1]?.ms ?? toMs, p_motorway ?? 0);
  });
  const views = fixes.filter(({ scene }) => scene);
  views.forEach(({ ms, scene }, k) => {
    block(LANES.scene, sceneColour(scene), ms, Math.min(views[k + 1]?.ms ?? toMs, ms + LONGEST_SCENE_MS));
  });

  pen.fillStyle = "#5d6875";
  if (!views.length) pen.fillText("No camera on this trip", 6, LANES.scene[0] + 12);
  const stepMs = 60_000 * (TICK_MINUTES.find((minutes) => x(fromMs + minutes * 60_000) > 80) ?? Infinity);
  for (let ms = Math.ceil(fromMs / stepMs) * stepMs; x(ms) < width - 55; ms += stepMs) {
    pen.fillRect(x(ms), HEIGHT_PX - 18, 1, 16);
    pen.fillText(clock(ms), x(ms) + 4, HEIGHT_PX - 3);
  }
}
