// The header, and the choice of the screen that the address names.

/** @import { Screen, Source } from "./types.js" */
import { settings } from "./model/settings.js";
import { isZone } from "./model/time.js";
import { eventsScreen } from "./screens/events.js";
import { liveFleetScreen } from "./screens/fleet/live.js";
import { overviewScreen } from "./screens/fleet/overview.js";
import { mileageScreen } from "./screens/mileage.js";
import { sheetScreen } from "./screens/sheet.js";
import { vehicleScreen } from "./screens/vehicle/screen.js";
import { amend, link, parameter, screenName } from "./ui/address.js";
import { h, render } from "./ui/dom.js";
import { button, field, select } from "./ui/parts.js";

/** @type {Record<string, string>} */
const TITLES = {
  fleet: "Fleet",
  events: "Events",
  mileage: "Mileage",
  add: "Add a vehicle",
  history: "Load history",
};

/** The address's zone goes before the one that was last chosen here, and that before the computer's. @param {Source} source */
function readSettings({ about }) {
  if (about.fixed) return Object.assign(settings, about.fixed);
  const zones = [
    parameter("tz"),
    localStorage.getItem("zone"),
    Intl.DateTimeFormat().resolvedOptions().timeZone,
  ];
  settings.zone = zones.find((zone) => zone && isZone(zone)) ?? "UTC";
  settings.units = localStorage.getItem("units") === "mi" ? "mi" : "km";
  return settings;
}

/** @param {() => void} signOut */
function settingsMenu(signOut) {
  const zones = [...new Set([settings.zone, "UTC", ...Intl.supportedValuesOf("timeZone")])];
  /** @param {string} name @returns {(value: string) => void} */
  const keep = (name) => (value) => {
    localStorage.setItem(name, value);
    amend(name === "zone" ? { tz: value } : {});
  };
  return [
    h(
      "button.settings",
      { popovertarget: "settings" },
      h("span.unseen", "Settings: "),
      `${settings.zone} · ${settings.units}`,
    ),
    h(
      "div.card.menu",
      { id: "settings", popover: "auto" },
      field(
        "Time zone",
        select(
          zones.map((zone) => [zone, zone]),
          settings.zone,
          keep("zone"),
        ),
      ),
      field(
        "Units",
        select(
          [
            ["km", "Kilometres"],
            ["mi", "Miles"],
          ],
          settings.units,
          keep("units"),
        ),
      ),
      button("Sign out", signOut),
    ),
  ];
}

/** @param {Source} source @param {{screens: Record<string, Screen>, banner: HTMLElement, signOut: () => void}} [live] what only a server's page has */
export function startApp(source, live) {
  const screens = new Map(
    Object.entries({
      fleet: live ? liveFleetScreen : overviewScreen,
      events: eventsScreen,
      mileage: mileageScreen,
      vehicle: vehicleScreen,
      sheet: sheetScreen,
      ...live?.screens,
    }),
  );
  const header = h("header");
  let main = h("main");
  document.body.prepend(header, live?.banner ?? "", main);

  /** Each tab leads back to its filters and dates. @type {Record<string, Record<string, string>>} */
  const lastQueries = {};
  let shown = { identity: "", leave: new AbortController(), update: () => {} };

  function route() {
    const name = screens.has(screenName()) ? screenName() : "fleet";
    readSettings(source);
    if (name !== screenName()) history.replaceState(null, "", link(name));
    if (["fleet", "events", "mileage"].includes(name)) {
      lastQueries[name] = {
        ...Object.fromEntries(new URLSearchParams(location.hash.split("?")[1])),
        tz: settings.zone,
      };
    }
    showHeader(name);
    const identity = JSON.stringify([name, parameter("name"), settings]);
    if (identity === shown.identity) return shown.update();

    const movesFocus = shown.identity !== "" && !header.querySelector(":popover-open");
    shown.leave.abort();
    main.replaceWith((main = h(`main.${name}`, { tabindex: -1 })));
    document.title = [parameter("name") || TITLES[name], live ? "whichroad" : "whichroad report"].join(" · ");
    if (movesFocus) main.focus({ preventScroll: true });
    scrollTo(0, 0);
    const current = (shown = { identity, leave: new AbortController(), update: () => {} });
    current.update = screens.get(name)?.(main, source, current.leave.signal) ?? current.update;
  }

  /** @param {string} current */
  function showHeader(current) {
    /** @param {string} name */
    function tab(name) {
      const isCurrent = name === (current in TITLES ? current : "fleet");
      const href = link(name, name === current ? {} : { ...lastQueries[name], tz: settings.zone });
      return h(
        "a",
        { href: name === current ? location.hash : href, "aria-current": isCurrent && "page" },
        TITLES[name],
      );
    }
    render(
      header,
      h("span.brand", "which", h("b", "road")),
      h(
        "nav",
        { "aria-label": "Screens" },
        Object.keys(TITLES)
          .filter((name) => screens.has(name))
          .map(tab),
      ),
      live ? settingsMenu(live.signOut) : h("span.settings", `Report · ${settings.zone} · ${settings.units}`),
    );
  }

  addEventListener("hashchange", route);
  route();
}
