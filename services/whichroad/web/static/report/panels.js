// The figures, lists and tables around the map, and the choice of vehicle and trip.

const MOST_CONTESTED_ROWS = 300;
const named = (day) => ([roadClass, toll, metres, uncertain]) => ({ day, roadClass, toll, metres, uncertain });
const fleet = { ...data.fleet, mileage: data.fleet.mileage.map(named("Total")) };
for (const vehicle of data.vehicles) vehicle.mileage = vehicle.mileage.map(([day, ...rest]) => named(day)(rest));
const sum = (rows, key = "metres") => rows.reduce((total, row) => total + row[key], 0);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const hint = (text) => element("p", { className: "hint" }, text);

function showFigures(title, { mileage, fixes: total, matched, contested }) {
  byId("title").textContent = title;
  const figures = {
    Distance: distance(sum(mileage)),
    Motorway: distance(sum(mileage.filter((row) => row.roadClass === 0))),
    Toll: distance(sum(mileage.filter((row) => row.toll))),
    "Fixes matched": `${whole(matched)} of ${whole(total)}`,
    Contested: whole(contested),
  };
  const pairs = Object.entries(figures).map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  byId("figures").replaceChildren(...pairs.map((pair) => element("div", {}, ...pair)));
}

function showMileage(mileage) {
  const line = (tag, properties, ...cells) => element("tr", properties, ...cells.map((cell) => element(tag, {}, cell)));
  const amounts = (rows) => [inUnits(sum(rows)), inUnits(sum(rows, "uncertain"))];
  const lines = [line("th", {}, "", data.units, "uncertain")];
  for (const day of new Set(mileage.map((row) => row.day))) {
    const rows = mileage.filter((row) => row.day === day);
    lines.push(line("td", { className: "total" }, day, ...amounts(rows)));
    for (const row of rows) {
      const name = element("span", {}, swatch(classColours[row.roadClass]), className(row.roadClass), row.toll ? ", toll" : "");
      lines.push(line("td", {}, name, ...amounts([row])));
    }
  }
  byId("mileage").replaceChildren(...lines);
}

function showLegend(mileage, ...extras) {
  const classes = [...new Set(mileage.map((row) => row.roadClass))].sort();
  const entries = [...classes.map((code) => [swatch(classColours[code]), className(code)]), ...extras];
  byId("legend").replaceChildren(...entries.map((entry) => element("span", {}, ...entry)));
}

function showNotes(...extras) {
  byId("notes").replaceChildren(...[...data.notes, ...extras].filter(Boolean).map((note) => element("li", {}, note)));
}

function row(title, aside, below, onclick) {
  const heading = element("span", {}, element("b", { title }, title), element("small", {}, aside));
  return element("button", { className: "row", onclick }, heading, below);
}

function showContested(text, rows) {
  byId("contested-hint").textContent = text;
  const more = rows.length - MOST_CONTESTED_ROWS;
  const shownRows = rows.slice(0, MOST_CONTESTED_ROWS).map((parts) => row(...parts));
  byId("contested").replaceChildren(...shownRows, more > 0 ? hint(`and ${whole(more)} more in stretches.csv`) : "");
}

const buttons = new Map();

function choose(subject) {
  for (const [other, button] of buttons) button.setAttribute("aria-current", other === subject);
  showMileage(subject.mileage);
  if (subject === fleet) showFleet();
  else showVehicle(subject);
}

function showFleet() {
  showFigures(counted(fleet.vehicles, "vehicle"), fleet);
  showNotes(fleet.fixes === 0 && "there are no fixes in these results");
  showLegend(fleet.mileage);
  byId("trip-box").hidden = true;
  showTimeline([], []);
  drawFleet();
  const contested = data.vehicles.filter((vehicle) => vehicle.contested).sort((a, b) => b.contested - a.contested);
  showContested(
    fleet.contested ? "Choose a vehicle to see each stretch beside its runner-up route." : "None.",
    contested.map((vehicle) => [vehicle.name, whole(vehicle.contested), "", () => choose(vehicle)]),
  );
}

function showVehicle(vehicle) {
  const fixRows = range(vehicle.firstFix, vehicle.shownFixes), runRows = range(vehicle.firstRun, vehicle.shownRuns);
  const cutAt = Math.min(
    vehicle.shownFixes < vehicle.inRoutes ? (fixes.second[fixRows.at(-1)] ?? 0) : Infinity,
    vehicle.shownRuns < vehicle.runs ? (runs.end[runRows.at(-1)] ?? 0) : Infinity,
  );
  const trips = [...new Set(runRows.filter((run) => runs.start[run] <= cutAt).map((run) => runs.trip[run]))];
  const showTrip = (index) => {
    const [from, until] = index < 0 ? [0, Infinity] : [trips[index], trips[index + 1] ?? Infinity];
    const within = (second) => from <= second && second < until && second <= cutAt;
    showRoute(fixRows.filter((fix) => within(fixes.second[fix])), runRows.filter((run) => within(runs.start[run])));
  };
  showFigures(listed(vehicle.name, trips.length && `${moment(trips[0])} ${data.zone}`), vehicle);
  showNotes(
    cutAt < Infinity &&
      `to keep this page small, the map and timeline of this vehicle stop at ${moment(cutAt)}; ` +
        "the totals and the other files cover everything",
  );
  showLegend(vehicle.mileage, [swatch(FIX_COLOUR, "dot"), "GPS fix"], [swatch(RIVAL_COLOUR), "runner-up route"]);
  byId("trip-box").hidden = trips.length < 2;
  byId("trip").replaceChildren(new Option(`All ${trips.length}`), ...trips.map((trip) => new Option(moment(trip))));
  byId("trip").onchange = ({ target }) => showTrip(target.selectedIndex - 1);
  showTrip(-1);
}

function showRoute(fixRows, runRows) {
  const contested = runRows.filter((run) => rivals.count[run]);
  showContested(
    contested.length ? "The dashed line is the runner-up. Where the camera decided, it is what GPS alone chose." : "None.",
    contested.map((run) => [
      runName(run),
      listed(clock(runs.start[run]), runLength(run)),
      element("small", {}, runVerdict(run)),
      () => focusRun(run),
    ]),
  );
  showTimeline(fixRows, runRows);
  drawVehicle(fixRows, runRows);
}

function classBar(mileage) {
  const parts = classColours.map((colour, code) => [colour, sum(mileage.filter((row) => row.roadClass === code))]);
  const shares = parts.filter(([, metres]) => metres).map(([colour, metres]) => `flex:${metres};background:${colour}`);
  return element("span", { className: "bar" }, ...shares.map((style) => element("i", { style })));
}

for (const subject of [fleet, ...data.vehicles]) {
  const { name = "All vehicles", mileage } = subject;
  buttons.set(subject, row(name, distance(sum(mileage)), classBar(mileage), () => choose(subject)));
}
const unlisted = fleet.vehicles - data.vehicles.length;
byId("vehicles").append(...buttons.values(), unlisted > 0 ? hint(`and ${whole(unlisted)} more in the CSV files`) : "");
byId("search").oninput = ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const vehicle of data.vehicles) buttons.get(vehicle).hidden = !vehicle.name.toLowerCase().includes(wanted);
};

// A small fleet opens on its most contested vehicle, since there the detail is what was wanted.
const FEW_VEHICLES = 30;
const mostContested = data.vehicles.reduce((best, vehicle) => (vehicle.contested > best.contested ? vehicle : best), data.vehicles[0]);
choose(data.vehicles.length <= FEW_VEHICLES ? (mostContested ?? fleet) : fleet);
