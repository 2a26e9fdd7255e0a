// The embedded results, and how their values are written.

const data = JSON.parse(document.getElementById("data").textContent);
const { labels } = data;
const MISSING = -(2 ** 31);

// The reverse of `_packed` in page.py.
async function unpackColumn(text) {
  const binary = atob(text);
  const deflated = new Uint8Array(binary.length);
  for (let k = 0; k < binary.length; k++) deflated[k] = binary.charCodeAt(k);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const n = planes.length / 4;
  const values = new Int32Array(n);
  for (let k = 0, sum = 0; k < n; k++) {
    const zigzag = planes[k] | (planes[n + k] << 8) | (planes[2 * n + k] << 16) | (planes[3 * n + k] << 24);
    values[k] = sum = (sum + ((zigzag >>> 1) ^ -(zigzag & 1))) | 0;
  }
  return values;
}

for (const table of Object.values(data.tables)) {
  for (const name in table) table[name] = await unpackColumn(table[name]);
  if (table.count) {
    let end = 0;
    table.end = table.count.map((count) => (end += count));
  }
}
const { fixes, runs, routes, rivals, driven, roads } = data.tables;
const unsigned = (column) => new Uint32Array(column.buffer); // times stay right past 2038
fixes.second = unsigned(fixes.second);
for (const name of ["trip", "start", "end"]) runs[name] = unsigned(runs[name]);

let firstFix = 0, firstRun = 0;
for (const vehicle of data.vehicles) {
  Object.assign(vehicle, { firstFix, firstRun });
  firstFix += vehicle.shownFixes;
  firstRun += vehicle.shownRuns;
}

const range = (start, count) => Array.from({ length: count }, (_, k) => start + k);
const position = (lat, lon) => (lat === MISSING ? null : [lat / 1e6, lon / 1e6]);
const fixPosition = (fix) => position(fixes.lat[fix], fixes.lon[fix]);
const roadPosition = (fix) => position(fixes.roadLat[fix], fixes.roadLon[fix]);
const lineOf = (lines, k) =>
  range(lines.end[k] - lines.count[k], lines.count[k]).map((at) => position(lines.lat[at], lines.lon[at]));

const theme = getComputedStyle(document.documentElement);
const colourOf = (name) => theme.getPropertyValue(`--${name}`);
const classColours = labels.roadClass.map((name) => colourOf(`class-${name}`));
const sceneColours = labels.scene.map((name) => colourOf(`scene-${name}`));

const spaced = (label) => label.replace("service_other", "service").replace("_", " ");
const className = (code) => spaced(labels.roadClass[code]);
const whole = (count) => count.toLocaleString("en");
const tenths = new Intl.NumberFormat("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 });
const inUnits = (metres) => tenths.format(metres / data.metresPerUnit);
const distance = (metres) => `${inUnits(metres)} ${data.units}`;
const timeFormat = (style) => new Intl.DateTimeFormat("sv", { timeZone: data.zone, ...style }); // ISO order
const clockFormat = timeFormat({ timeStyle: "medium" });
const momentFormat = timeFormat({ dateStyle: "short", timeStyle: "short" });
const clock = (second) => clockFormat.format(second * 1000);
const moment = (second) => momentFormat.format(second * 1000);

const DECIDED = { gps: "decided by GPS", camera: "decided by the camera", inferred: "inferred across a gap", gap: "a straight line across a gap" };
const runName = (run) => labels.roadName[runs.name[run]] || className(runs.roadClass[run]);
const chance = (permille) => (permille < 0 ? "" : `motorway ${Math.round(permille / 10)}%`);
const listed = (...parts) => parts.filter(Boolean).join(" · ");
const runLength = (run) =>
  data.units === "km" && runs.metres[run] < 1000 ? `${runs.metres[run]} m` : distance(runs.metres[run]);
const runVerdict = (run) => listed(chance(runs.permille[run]), DECIDED[labels.evidence[runs.evidence[run]]]);

// Strings become text nodes, so no name is ever read as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
const byId = (id) => document.getElementById(id);
const swatch = (colour, shape = "") => element("i", { className: `swatch ${shape}`, style: `background:${colour}` });
