// One vehicle: where it is now, and one of its trips.

import { download, json, now, rows } from "./api.js";
import { action, byId, dot, empty, failure, fill, h, link, loading } from "./dom.js";
import { fleet, isActive, refresh, watchFleet } from "./fleet.js";
import { sceneChip } from "./live.js";
import { fit } from "./map.js";
import { vehicleMarkers } from "./markers.js";
import { tripView } from "./trip.js";
import { ago, classColour, dateAndClock, distance, roadName, speed } from "./words.js";

export function showVehicle(parameters, signal) {
  const vehicle = parameters.get("name") ?? "";
  const [current, chooser, details] = [h("div.now"), h("div"), h("div", loading("trips"))];
  const data = h(
    "section",
    h("h3", "This vehicle's data"),
    h(
      "div.inline",
      action("Export descriptors", () => download("recording", { vehicle }, `${vehicle}.mcap`)),
      h("button.danger", { onclick: () => confirmErasure(vehicle) }, "Erase…"),
    ),
  );
  const head = h("div.panel-head", h("a.back", { href: "#live" }, "‹ Fleet"), h("h2", { dir: "auto" }, vehicle), current);
  fill(byId("panel"), head, h("div.scroller.padded", chooser, details, data));

  const showTrip = tripView(details, signal);
  const showMarkers = vehicleMarkers(signal);
  let [listed, busy, placed] = [null, false, false];

  /** Unless the address names a trip, the view follows the latest. */
  async function showTrips() {
    if (busy) return;
    busy = true;
    try {
      const trips = (await rows("trips", { vehicle }, { signal })).reverse();
      const trip = trips.find(({ trip }) => String(trip) === parameters.get("trip")) ?? trips[0];
      const news = JSON.stringify([trips.length, trips[0]?.revision, trip?.revision]);
      if (news !== listed) {
        fill(chooser, trip && tripChooser(trips, trip));
        if (trip) await showTrip(trip);
        else fill(details, empty("No trips yet", "A route appears once it has settled, within about two minutes."));
        listed = news;
      }
    } catch (error) {
      if (!signal.aborted && listed === null) fill(details, failure(error, showTrips));
    }
    busy = false;
  }

  watchFleet((event) => {
    const state = fleet.named.get(vehicle);
    if (!fleet.vehicles) return fleet.error && fill(details, failure(fleet.error, refresh));
    data.hidden = !state;
    showMarkers(state ? [state] : [], Boolean(event) && !fleet.error);
    fill(current, state && whereabouts(state));
    if (!state) return fill(details, empty("No such vehicle", "It may have been erased, or its data has expired."));
    if (!placed && state.at) fit([state.at], 15);
    placed = true;
    showTrips();
  }, signal);
}

function whereabouts(vehicle) {
  const moving = isActive(vehicle) && vehicle.speed_mps !== null && speed(vehicle.speed_mps);
  const heard = `heard ${ago(now() - vehicle.receivedMs).replace("now", "just now")}`;
  return [
    dot(classColour(vehicle.road_class)),
    h("span.grow", roadName(vehicle), h("small.muted", [moving, heard].filter(Boolean).join(" · "))),
    sceneChip(vehicle),
  ];
}

function tripChooser(trips, chosen) {
  const open = ({ vehicle, trip }) => location.assign(link("vehicle", { name: vehicle, trip }));
  const at = trips.indexOf(chosen);
  const option = (trip) =>
    h("option", { selected: trip === chosen }, `${dateAndClock(trip.start)} · ${distance(1000 * trip.distance_km)}`);
  const select = h("select.grow", { ariaLabel: "Trip", onchange: () => open(trips[select.selectedIndex]) }, trips.map(option));
  const step = (sign, title, trip) => h("button", { title, ariaLabel: title, disabled: !trip, onclick: () => open(trip) }, sign);
  return h(
    "section",
    h("h3", `Trip ${trips.length - at} of ${trips.length}`),
    h("div.inline", step("‹", "Earlier trip", trips[at + 1]), select, step("›", "Later trip", trips[at - 1])),
  );
}

function confirmErasure(vehicle) {
  const close = (label) => h("button", { onclick: () => dialog.close(), autofocus: true }, label);
  async function erase() {
    const { message } = await json("vehicles", { vehicle }, { method: "DELETE" });
    fill(dialog, h("h2", "Erased"), h("p", message), h("div.inline.end", close("Close")));
    location.assign("#live");
    refresh();
  }
  const dialog = h("dialog.card", { onclose: () => dialog.remove() });
  fill(
    dialog,
    h("h2", "Erase ", h("bdi", vehicle), "?"),
    h("p", "This deletes its trips, mileage, position and descriptors. It cannot be undone."),
    h("div.inline.end", close("Cancel"), action("Erase for good", erase, "button.danger.primary")),
  );
  document.body.append(dialog);
  dialog.showModal();
}
