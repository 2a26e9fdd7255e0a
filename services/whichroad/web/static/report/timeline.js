// One vehicle's road class, scene and motorway probability over time. Long pauses are squeezed.

const canvas = byId("timeline");
const GUTTER = 76;
const LANES = { road: [0, 14], scene: [18, 14], motorway: [38, 64] }; // top and height
const LONGEST_STEP_S = 120;
const HINT = "Point at the timeline to find a fix on the map; click to go there.";
let timeline = { fixRows: [], runRows: [], offsets: [0] };

// The last index in [0, count) that passes a test which holds for a prefix, or 0.
function lastWhere(count, test) {
  let low = 0, high = count - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (test(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

function runAt(fix) {
  const { runRows } = timeline;
  const run = runRows[lastWhere(runRows.length, (k) => runs.start[runRows[k]] <= fixes.second[fix])];
  return runs.start[run] <= fixes.second[fix] && fixes.second[fix] <= runs.end[run] ? run : undefined;
}

function fixAt(x) {
  const { fixRows, offsets } = timeline;
  const offset = ((x - GUTTER) / (canvas.clientWidth - GUTTER)) * offsets.at(-1);
  return fixRows[lastWhere(fixRows.length, (k) => offsets[k] <= offset)];
}

function showTimeline(fixRows, runRows) {
  const offsets = [0];
  fixRows.forEach((fix, k) => {
    const [from, to] = k + 1 < fixRows.length ? [fix, fix + 1] : [fixRows[Math.max(k - 1, 0)], fix];
    offsets.push(offsets[k] + Math.min(Math.max(fixes.second[to] - fixes.second[from], 0.1), LONGEST_STEP_S));
  });
  timeline = { fixRows, runRows, offsets };
  byId("timeline-box").hidden = !fixRows.length;
  byId("readout").textContent = HINT;
  const scenes = [...new Set(fixRows.map((fix) => fixes.scene[fix]))].filter((code) => labels.scene[code]).sort();
  byId("scenes").replaceChildren(...scenes.map((code) => element("span", {}, swatch(sceneColours[code]), spaced(labels.scene[code]))));
  drawTimeline();
}

function drawTimeline() {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  if (!timeline.fixRows.length || !width) return;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const fill = (colour, x, top, w, h) => {
    if (!colour) return;
    pen.fillStyle = colour;
    pen.fillRect(x, top, w, h);
  };
  const write = (text, x, y, align = "left") => {
    Object.assign(pen, { fillStyle: colourOf("muted"), textAlign: align });
    pen.fillText(text, x, y);
  };
  for (const [name, [top, tall]] of Object.entries(LANES)) {
    fill(colourOf("paper"), GUTTER, top, width, tall);
    write(name, 0, top + tall / 2);
  }
  const [top, tall] = LANES.motorway;
  write("100%", GUTTER - 6, top + 6, "right");
  write("0%", GUTTER - 6, top + tall - 5, "right");
  fill(colourOf("rule"), GUTTER, top + tall / 2, width, 1);
  for (let x = GUTTER; x < width; x++) {
    const fix = fixAt(x + 0.5), run = runAt(fix);
    fill(classColours[runs.roadClass[run]], x, LANES.road[0], 1, LANES.road[1]);
    if (rivals.count[run]) fill(RIVAL_COLOUR, x, LANES.road[0] + LANES.road[1] - 4, 1, 4);
    fill(sceneColours[fixes.scene[fix]], x, LANES.scene[0], 1, LANES.scene[1]);
    if (fixes.permille[fix] < 0) continue;
    const filled = (fixes.permille[fix] / 1000) * (tall - 2);
    fill(`${classColours[0]}33`, x, top + tall - filled, 1, filled);
    fill(classColours[0], x, top + tall - filled - 2, 1, 2);
  }
  if (!byId("scenes").children.length) write("no camera", GUTTER + 6, LANES.scene[0] + LANES.scene[1] / 2);
  const [start, end] = [GUTTER, width].map((x) => fixes.second[fixAt(x)]);
  const label = end - start > 12 * 3600 ? moment : clock;
  const steps = Math.max(1, Math.floor((width - GUTTER) / 170));
  for (let step = 0; step <= steps; step++) {
    const x = GUTTER + (step / steps) * (width - GUTTER);
    write(label(fixes.second[fixAt(x)]), x, height - 9, step === 0 ? "left" : step === steps ? "right" : "center");
  }
}

canvas.addEventListener("pointermove", ({ offsetX }) => {
  const fix = fixAt(offsetX), run = runAt(fix);
  markFix(fix);
  byId("readout").textContent = listed(
    clock(fixes.second[fix]),
    run !== undefined && runName(run),
    fixes.status[fix] && spaced(labels.status[fixes.status[fix]]),
    chance(fixes.permille[fix]),
    labels.scene[fixes.scene[fix]] && `scene: ${spaced(labels.scene[fixes.scene[fix]])}`,
  );
});
canvas.addEventListener("click", ({ offsetX }) => {
  const at = markFix(fixAt(offsetX));
  if (at) map.setView(at, Math.max(map.getZoom(), 17));
});
new ResizeObserver(drawTimeline).observe(canvas);
