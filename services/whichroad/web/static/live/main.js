// Signing in, and choosing the view that the address names.

import { json, session, token } from "./api.js";
import { showCameras } from "./cameras.js";
import { byId, fill } from "./dom.js";
import { fleet, isIgnored, keepFresh, watchFleet } from "./fleet.js";
import { showLive } from "./live.js";
import { createMap, map, showLegend } from "./map.js";
import { showMileage } from "./mileage.js";
import { showVehicle } from "./vehicle.js";
import { units } from "./words.js";

const VIEWS = new Map(Object.entries({ live: showLive, vehicle: showVehicle, mileage: showMileage, cameras: showCameras }));
const WRONG_TOKEN = "That is not the operator's token.";

let view;

function route() {
  const [asked, query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(asked) ? asked : "live";
  view?.abort();
  view = new AbortController();
  const onMap = name === "live" || name === "vehicle";
  byId("with-map").hidden = !onMap;
  byId("sheet").hidden = onMap;
  if (onMap) map.invalidateSize();
  showLegend();
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.dataset.views.includes(name) ? "page" : null;
  VIEWS.get(name)(new URLSearchParams(query), view.signal);
}

function showStatus() {
  const ignored = fleet.vehicles?.filter(isIgnored).length;
  fill(byId("ignored-count"), ignored?.toLocaleString()).hidden = !ignored;
  const stale = fleet.error && fleet.vehicles && `${fleet.error.message} Showing what was last known, and trying again.`;
  fill(byId("offline"), stale).hidden = !stale;
}

function askForToken(problem) {
  byId("sign-in").hidden = false;
  fill(byId("sign-in-error"), problem).hidden = !problem;
  byId("token").select();
}

/** Reloading leaves nothing of the fleet in the page. */
function signOut() {
  sessionStorage.removeItem("token");
  location.reload();
}

async function start() {
  // A header cannot carry anything else, and the browser's own error would blame the network.
  if (!/^[ -~]+$/.test(token())) return askForToken(WRONG_TOKEN);
  let about, tiles;
  try {
    [about, tiles] = await Promise.all([json("about"), json("tiles")]);
  } catch (error) {
    return askForToken(token() ? error.message : WRONG_TOKEN);
  }
  if (map) return; // the form was sent twice
  byId("sign-in").remove();
  byId("app").hidden = false;
  createMap(about.map, tiles.url);
  watchFleet(showStatus);
  addEventListener("hashchange", route);
  route();
  keepFresh();
}

function signIn(given) {
  sessionStorage.setItem("token", given.trim());
  start();
}

/** A link may carry the token after its #, which is never sent to a server. It is not left in the history. */
function signInFromLink() {
  const linked = location.hash.match(/^#token=(.+)/);
  if (linked) {
    history.replaceState(null, "", location.pathname);
    signIn(decodeURIComponent(linked[1]));
  }
  return Boolean(linked);
}

session.addEventListener("refused", () => (map ? signOut() : sessionStorage.removeItem("token")));
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("token").value);
};
byId("sign-out").onclick = signOut;
byId("units").value = units();
byId("units").onchange = ({ target }) => {
  localStorage.setItem("units", target.value);
  route();
};
addEventListener("hashchange", signInFromLink);

if (!signInFromLink()) (token() ? start : askForToken)();
