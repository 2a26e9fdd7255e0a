// What the live fleet and the report's overview share: the search, and the list of vehicles.

/** @import { Children } from "../../ui/dom.js" */
import { amend, link, parameter } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { empty, input, pager } from "../../ui/parts.js";

/** The vehicle that was last opened, whose row gets the focus back. */
let opened = "";

/** @param {string} name */
export function openVehicle(name) {
  location.assign(link("vehicle", { name: (opened = name) }));
}

/** Enter opens the vehicle of that very name, or else the first. @param {string} label @param {{vehicle: string}[]} found */
export function searchForm(label, found) {
  const query = parameter("q");
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const best = found.find(({ vehicle }) => vehicle === query) ?? found[0];
    if (best) openVehicle(best.vehicle);
  }
  const box = input({ type: "search", value: query, placeholder: label, "aria-label": label }, (q) =>
    amend({ q }),
  );
  return h("form.grow", { role: "search", onsubmit }, box);
}

/** @param {HTMLElement} list @param {() => void} changed */
export function vehicleList(list, changed) {
  const pages = pager(changed);
  let returningTo = opened;
  /** @template {{vehicle: string}} T @param {T[]} vehicles @param {(vehicle: T) => Children} describe */
  return (vehicles, describe) => {
    const index = vehicles.findIndex(({ vehicle }) => vehicle === returningTo);
    returningTo = "";
    if (index >= 0) {
      pages.reach(Math.min(index, 1000));
      queueMicrotask(() => list.querySelectorAll("a")[index]?.focus());
    }
    if (!vehicles.length) return empty("Nothing matches", "Try part of a name, or another filter.");
    /** @param {T} it */
    function row(it) {
      const name = it.vehicle;
      return h(
        "a.row",
        { href: link("vehicle", { name }), "data-key": name, onclick: () => void (opened = name) },
        describe(it),
      );
    }
    return [pages.first(vehicles).map(row), pages.more(vehicles)];
  };
}
