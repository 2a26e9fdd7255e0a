// The timeline, which zooms and chooses a moment by pointer, touch or keyboard.

/** @import { Period } from "../types.js" */
/** @import { Route } from "../model/route.js" */
import { MINUTE_MS, dayOf, exactClock, timeOn } from "../model/time.js";
import { h, render, sharpPen } from "../ui/dom.js";
import { button, input, term } from "../ui/parts.js";
import { spelt, zoneAt } from "../words/amounts.js";
import { GUTTER_PX, HEIGHT_PX, drawLanes } from "./lanes.js";

const SHORTEST_MS = 30_000;
const DRAG_PX = 6;
const SNAP_PX = 4;

/** @param {Route} route */
function sceneKey({ fixes }) {
  const scenes = [...new Set(fixes.flatMap(({ scene }) => scene ?? []))].sort();
  /** @param {string} scene */
  const entry = (scene) => h("span", h("i.dot", { style: `color: var(--scene-${scene})` }), spelt(scene));
  return scenes.length > 0 && [term("scene", "The camera saw:"), scenes.map(entry)];
}

/** @param {(time: number) => void} choose @param {AbortSignal} signal */
export function createTimeline(choose, signal) {
  const label = "Timeline. The arrow keys go from fix to fix, and plus and minus zoom.";
  const canvas = /** @type {HTMLCanvasElement} */ (
    h("canvas", { role: "slider", tabindex: 0, "aria-label": label })
  );
  const [tools, key] = [h("div.tools"), h("div.legend")];
  const element = h("div.timeline", { hidden: true }, tools, canvas, key);

  /** @type {Route} */
  let route = { stretches: [], fixes: [], events: [] };
  let whole = { from: 0, to: 1 };
  /** @type {Period | null} */
  let zoomed = null;
  /** @type {number | null} */
  let chosen = null;
  /** @type {number | null} */
  let pointed = null;

  const shown = () => zoomed ?? whole;
  const span = () => shown().to - shown().from;
  const msPerPx = () => span() / (canvas.clientWidth - GUTTER_PX);
  /** @param {MouseEvent} event */
  const timeAt = ({ clientX }) =>
    shown().from + Math.max(0, clientX - canvas.getBoundingClientRect().left - GUTTER_PX) * msPerPx();

  function draw() {
    const width = canvas.clientWidth;
    if (width) drawLanes(sharpPen(canvas, width, HEIGHT_PX), width, route, shown(), [chosen, pointed]);
    render(
      tools,
      button("‹", () => step(-1), { "aria-label": "Previous fix", class: "square" }),
      input(
        {
          type: "time",
          step: 1,
          "aria-label": "Go to a time",
          value: chosen === null ? "" : exactClock(chosen),
        },
        goTo,
      ),
      button("›", () => step(1), { "aria-label": "Next fix", class: "square" }),
      h("span.grow"),
      button("−", () => zoom(2), { "aria-label": "Zoom the timeline out", class: "square" }),
      button("+", () => zoom(1 / 2), { "aria-label": "Zoom the timeline in", class: "square" }),
    );
    const { from, to } = shown();
    const [ariaValueMin, ariaValueMax, ariaValueNow] = [from, to, chosen ?? from].map((ms) =>
      String(Math.round(ms / 1000)),
    );
    Object.assign(canvas, {
      ariaValueMin,
      ariaValueMax,
      ariaValueNow,
      ariaValueText: exactClock(chosen ?? from),
    });
  }

  /** @param {string} time */
  function goTo(time) {
    if (time) choose(timeOn(dayOf((whole.from + whole.to) / 2), time));
  }

  /** @param {number} from @param {number} length */
  function look(from, length) {
    const start = Math.max(whole.from, Math.min(from, whole.to - length));
    zoomed = length < whole.to - whole.from ? { from: start, to: start + length } : null;
    draw();
  }

  /** `around` stays where it is. @param {number} factor */
  function zoom(factor, around = chosen ?? shown().from + span() / 2) {
    const length = Math.max(SHORTEST_MS, span() * factor);
    look(around - ((around - shown().from) * length) / span(), length);
  }

  /** @param {number} direction */
  function step(direction) {
    const times = route.fixes.map((fix) => fix.time);
    const from = chosen ?? -direction * Infinity;
    const time = direction > 0 ? times.find((time) => time > from) : times.findLast((time) => time < from);
    if (time !== undefined) choose(time);
  }

  /** The fix under the pointer, or else the second. @param {number} time */
  function snapped(time) {
    const near = route.fixes.filter((fix) => Math.abs(fix.time - time) < SNAP_PX * msPerPx());
    near.sort((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time));
    return near[0]?.time ?? Math.round(time / 1000) * 1000;
  }

  /** @type {{x: number, from: number, moved: boolean} | null} */
  let press = null;
  canvas.onpointerdown = ({ clientX, pointerId }) => {
    press = { x: clientX, from: shown().from, moved: false };
    canvas.setPointerCapture(pointerId);
  };
  canvas.onpointermove = (event) => {
    pointed = event.pointerType === "mouse" && !press ? timeAt(event) : null;
    if (press) press.moved ||= Math.abs(event.clientX - press.x) > DRAG_PX;
    if (press?.moved) look(press.from - (event.clientX - press.x) * msPerPx(), span());
    else draw();
  };
  canvas.onpointerup = (event) => {
    const isClick = press && !press.moved;
    press = pointed = null;
    if (isClick) choose(snapped(timeAt(event)));
  };
  canvas.onpointerleave = canvas.onpointercancel = () => {
    press = pointed = null;
    draw();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(2 ** Math.max(-1, Math.min(1, event.deltaY / 200)), timeAt(event));
  };

  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    PageUp: () => choose(Math.min(whole.to, (chosen ?? whole.from) + MINUTE_MS)),
    PageDown: () => choose(Math.max(whole.from, (chosen ?? whole.to) - MINUTE_MS)),
    Home: () => choose(whole.from),
    End: () => choose(whole.to),
    "+": () => zoom(1 / 2),
    "=": () => zoom(1 / 2),
    "-": () => zoom(2),
  };
  canvas.onkeydown = (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };

  const resizing = new ResizeObserver(draw);
  resizing.observe(canvas);
  signal.addEventListener("abort", () => resizing.disconnect());

  return {
    element,
    /** The zoom outlives a route that grows. @param {Route} shownRoute @param {Period | null} period @param {number | null} time */
    show(shownRoute, period, time) {
      element.hidden = !period;
      if (!period) return;
      if (period.from !== whole.from) zoomed = null;
      const hasMoved = time !== chosen;
      [route, chosen] = [shownRoute, time];
      whole = { from: period.from, to: Math.max(period.to, period.from + 1000) };
      render(key, h("span", `Times in ${zoneAt(time ?? whole.from)}`), sceneKey(route));
      if (hasMoved && time !== null && (time < shown().from || time > shown().to))
        look(time - span() / 2, span());
      else draw();
    },
  };
}
