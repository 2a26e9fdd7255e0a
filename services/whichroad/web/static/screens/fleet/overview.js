// A report's first screen: what the fleet drove, and each vehicle's share.

/** @import { Screen } from "../../types.js" */
import { routeKey } from "../../map/legend.js";
import { createMap } from "../../map/map.js";
import { routePainter } from "../../map/route.js";
import { search } from "../../model/lists.js";
import { MILEAGE_PARTS, addUp } from "../../model/mileage.js";
import { settings } from "../../model/settings.js";
import { ALL_TIME } from "../../model/time.js";
import { parameter } from "../../ui/address.js";
import { h, render } from "../../ui/dom.js";
import { empty, figure, notice, pending, term } from "../../ui/parts.js";
import { Remote } from "../../ui/remote.js";
import { counted, decimal, listed, spelt } from "../../words/amounts.js";
import { besideMap } from "../frame.js";
import { searchForm, vehicleList } from "./list.js";

/** @param {number} thousandths */
const distance = (thousandths) => `${decimal(thousandths / 1000, 3)} ${settings.units}`;

/** @type {Screen} */
export function overviewScreen(main, source, signal) {
  const { head, list, canvas, legend } = besideMap(main);
  let paint = routePainter([]);
  const map = createMap(canvas, source, (pen, view) => paint(pen, view), signal);
  const rows = vehicleList(list, show);

  async function load() {
    const [vehicles, mileage] = await Promise.all([source.vehicles(), source.mileage(ALL_TIME, {})]);
    const byVehicle = Map.groupBy(mileage, (row) => row.vehicle);
    return {
      total: addUp(mileage),
      vehicles: vehicles.map((it) => ({ ...it, ...addUp(byVehicle.get(it.vehicle) ?? []) })),
    };
  }
  const fleet = new Remote(load, show, signal);

  function show() {
    if (!fleet.value) return render(list, pending(fleet));
    const { total, vehicles } = fleet.value;
    const shown = search(vehicles, parameter("q"), (it) => [it.vehicle, it.class]);
    render(
      head,
      h("h1", counted(vehicles.length, "vehicle")),
      h(
        "dl.figures",
        figure("Distance", distance(total.distance)),
        figure("Motorway", distance(total.motorway)),
        figure(term("toll", "Toll"), distance(total.toll)),
      ),
      h(
        "dl.parts",
        MILEAGE_PARTS.map(
          ({ key, label }) => total[key] > 0 && figure(term(key, label), distance(total[key])),
        ),
      ),
      source.about.notes.length > 0 &&
        notice(source.about.notes.map((note) => h("span", note[0].toUpperCase() + note.slice(1)))),
      searchForm("Find a vehicle", shown),
    );
    render(
      list,
      vehicles.length
        ? rows(shown, (it) => [
            h("b", h("bdi", it.vehicle)),
            h("span.aside", distance(it.distance)),
            h(
              "span.below",
              listed(
                it.class && spelt(it.class),
                it.toll && `${distance(it.toll)} toll`,
                it.uncertain && `${distance(it.uncertain)} uncertain`,
              ),
            ),
          ])
        : empty("There are no fixes in these results"),
    );
  }

  fleet.reload();
  source.driven?.().then((lines) => {
    if (signal.aborted) return;
    paint = routePainter(lines, 2.5);
    render(legend, routeKey(lines));
    map.fit(map.withoutStrays(lines.flatMap(({ line }) => [line[0], line[line.length - 1]])));
    map.redraw();
  });
  return show;
}
