// Changing a vehicle on the server: its class, and erasing it.

/** @import { Server, Vehicle } from "../../types.js" */
import { link } from "../../ui/address.js";
import { h, render } from "../../ui/dom.js";
import { save } from "../../ui/files.js";
import { button, messageOf, select, toast } from "../../ui/parts.js";
import { spelt } from "../../words/amounts.js";
import { TERMS } from "../../words/terms.js";

const CLASSES = ["car", "truck", "bus"];

/** @param {Server} server @param {Vehicle} vehicle @param {() => unknown} changed */
export function classChooser(server, vehicle, changed) {
  /** @param {string} chosen @param {HTMLSelectElement} field */
  async function choose(chosen, field) {
    try {
      await server.setClass(vehicle.vehicle, chosen);
      toast(`Now a ${chosen}. Its tolls, limits and events are revised for all stored trips.`);
      changed();
    } catch (error) {
      field.value = String(vehicle.class);
      toast(messageOf(error));
    }
  }
  const attributes = { "aria-label": "Vehicle class", title: TERMS.vehicle_class };
  return select(
    CLASSES.map((name) => [name, spelt(name)]),
    vehicle.class ?? CLASSES[0],
    choose,
    attributes,
  );
}

/** @param {Server} server @param {string} name */
export const dataTools = (server, name) => [
  h("h2", "This vehicle's data"),
  h(
    "div.tools.wrapping",
    h("a.button", { href: link("add", { name }) }, "Connect a device"),
    button("Export descriptors", async () => save(`${name}.mcap`, await server.recording(name))),
    button("Erase…", () => confirmErasure(server, name), { class: "danger" }),
  ),
];

/** @param {Server} server @param {string} name */
function confirmErasure(server, name) {
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog.card", { "aria-label": "Erasure" }));
  /** @param {string} title @param {string} text @param {HTMLElement[]} buttons */
  function show(title, text, ...buttons) {
    render(dialog, h("h2", title), h("p", { role: "status" }, text), h("div.tools.last", buttons));
    dialog.querySelector("button")?.focus();
  }
  /** @param {string} label */
  const close = (label) => button(label, () => dialog.close());

  // Once it is sent it cannot be called back, so nothing may look like a way to cancel it.
  let isErasing = false;
  async function erase() {
    isErasing = true;
    show("Erasing…", "This cannot be stopped now.");
    try {
      show("Erased", await server.erase(name), close("Close"));
      location.assign(link("fleet"));
    } catch (error) {
      show(
        "The erasure is not confirmed",
        `${messageOf(error)} Some or all may be gone already.`,
        close("Close"),
        button("Try again", erase),
      );
    }
    isErasing = false;
  }
  dialog.oncancel = (event) => isErasing && event.preventDefault();
  dialog.onclose = () => (isErasing ? dialog.showModal() : dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  show(
    `Erase ${name}?`,
    "This deletes its trips, mileage, events, position and descriptors. It cannot be undone.",
    close("Cancel"),
    button("Erase for good", erase, { class: "danger primary" }),
  );
}
