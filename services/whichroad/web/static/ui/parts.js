// Small pieces that every screen uses.

/** @import { Attributes, Child, Children } from "./dom.js" */
import { decimal } from "../words/amounts.js";
import { TERMS } from "../words/terms.js";
import { h, render } from "./dom.js";

const MARGIN_PX = 8;
const TOAST_MS = 6000;

const explanation = h("div.explanation", { popover: "auto", role: "status" });
const toasts = h("div.toasts", { role: "status" });
document.body.append(explanation, toasts);

/** A word that explains itself when pressed. @param {keyof typeof TERMS} key @param {Children} label */
export function term(key, ...label) {
  /** @param {{currentTarget: HTMLElement}} event */
  function onclick({ currentTarget }) {
    render(explanation, TERMS[key]);
    explanation.showPopover();
    const word = currentTarget.getBoundingClientRect();
    const { offsetWidth, offsetHeight } = explanation;
    const left = Math.max(MARGIN_PX, Math.min(word.left, innerWidth - offsetWidth - MARGIN_PX));
    const fitsBelow = word.bottom + offsetHeight + MARGIN_PX < innerHeight;
    const top = fitsBelow ? word.bottom + 4 : word.top - offsetHeight - 4;
    explanation.style.cssText = `left: ${left}px; top: ${top}px`;
  }
  return h(
    "button.term",
    { type: "button", title: TERMS[key], onclick, onblur: () => explanation.hidePopover() },
    label,
  );
}

/** @param {string} message */
export function toast(message) {
  const note = toasts.appendChild(h("p", message));
  setTimeout(() => note.remove(), TOAST_MS);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** A button that says so if its action fails. @param {Child} label @param {() => unknown} run @param {Attributes} [attributes] */
export function button(label, run, attributes = {}) {
  const onclick = () => (async () => run())().catch((error) => toast(messageOf(error)));
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/** @param {string} label @param {string} text */
export const copyButton = (label, text) =>
  button(label, async () => {
    if (!navigator.clipboard)
      throw new Error("The browser lets only https pages copy. Select the text and copy it.");
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  });

/** @param {Child} label @param {Children} control */
export const field = (label, ...control) => h("label.field", h("span", label), control);

/** @param {Attributes} attributes @param {(value: string) => unknown} changed */
export const input = (attributes, changed) =>
  h("input", {
    ...attributes,
    [attributes.type === "search" ? "oninput" : "onchange"]: (event) => changed(event.target.value),
  });

/** @param {string[][]} options each a value and its label @param {string} chosen @param {(value: string, field: HTMLSelectElement) => unknown} changed @param {Attributes} [attributes] */
export const select = (options, chosen, changed, attributes = {}) =>
  h(
    "select",
    { ...attributes, onchange: ({ target }) => changed(target.value, target) },
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/** @param {Child} label @param {Child} value */
export const figure = (label, value) => h("div.figure", h("dt", label), h("dd", value));

/** Pairs of a label and a value. Those with no value are left out. @param {Child[][]} pairs */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([label, value]) => value && h("div", h("dt", label), h("dd", value))),
  );

/** @param {Child} text */
export const tag = (text, look = "plain") => h(`span.tag.${look}`, text);

/** @param {Children} text */
export const notice = (...text) => h("p.notice", { role: "status" }, text);

/** @param {string} title @param {Children} advice */
export const empty = (title, ...advice) =>
  h(
    "div.empty",
    h("h2", title),
    advice.map((text) => text && h("p", text)),
  );

/** What stands in for data that has not come. @param {{error: string, reload: () => unknown}} remote */
export const pending = ({ error, reload }) =>
  error
    ? h(
        "div.empty",
        { role: "alert" },
        h("h2", "That did not load"),
        h("p", error),
        button("Try again", reload),
      )
    : h("div.empty", { role: "status" }, "Loading…");

/** Shows a long list a part at a time, since thousands of rows would make every refresh slow. @param {() => void} changed */
export function pager(changed, step = 100) {
  let count = step;
  return {
    /** @template T @param {T[]} items */
    first: (items) => items.slice(0, count),
    /** @param {number} index */
    reach(index) {
      count = Math.max(count, index + 1);
    },
    /** @param {unknown[]} items */
    more: ({ length }) =>
      length > count &&
      button(`Show more (${decimal(length - count)} left)`, () => ((count += 2 * step), changed()), {
        class: "more",
      }),
  };
}
