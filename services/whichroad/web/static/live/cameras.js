// The cameras that the reconciler ignores, and what to do about each.

import { byId, empty, failure, fill, h, link, loading, someOf, stat } from "./dom.js";
import { fleet, isIgnored, refresh, watchFleet } from "./fleet.js";
import { IGNORED_CAMERAS, dateAndClock } from "./words.js";

export function showCameras(_, signal) {
  const [totals, table] = [h("div.card.totals"), h("div.card.table")];
  const intro = "A camera that cannot be believed is ignored until it recovers, and its vehicle is matched by GPS alone.";
  fill(byId("sheet"), h("h1", "Cameras"), h("p.muted", intro), totals, table);
  let listed = null;

  watchFleet(() => {
    totals.hidden = !fleet.vehicles?.length;
    if (!fleet.vehicles) return fill(table, fleet.error ? failure(fleet.error, refresh) : loading("cameras"));
    const ignored = fleet.vehicles.filter(isIgnored);
    const count = (state) => fleet.vehicles.filter(({ camera }) => camera === state).length.toLocaleString();
    const stats = [stat(ignored.length.toLocaleString(), "Ignored"), stat(count("trusted"), "Trusted"), stat(count("none"), "No camera")];
    fill(totals, h("div.stats", stats));

    const news = JSON.stringify(ignored.map(({ vehicle, camera, scene_time }) => [vehicle, camera, scene_time.slice(0, 16)]));
    if (news === listed) return;
    listed = news;
    if (!ignored.length) return fill(table, empty("No camera is being ignored", "One that freezes, is covered or misleads will be listed here."));
    const head = h("tr", ["Vehicle", "Problem", "What to do", "Last view"].map((label) => h("th", label)));
    const body = h("tbody");
    fill(table, h("table.stacking", h("thead", head), body), someOf(ignored, row, body, 500));
  }, signal);
}

function row({ vehicle, camera, scene_time }) {
  const [problem, advice] = IGNORED_CAMERAS[camera];
  return h(
    "tr",
    h("th", h("a", { href: link("vehicle", { name: vehicle }) }, vehicle)),
    h("td", h("span.chip.warning", problem)),
    h("td.prose", advice),
    h("td.muted", dateAndClock(scene_time)),
  );
}
