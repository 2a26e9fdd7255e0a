// The frames that screens are built in.

import { h } from "../ui/dom.js";

/** A head and a list beside a map. The map comes before the list, for the keyboard and on a phone. @param {HTMLElement} main @param {HTMLElement[]} belowMap */
export function besideMap(main, ...belowMap) {
  const [head, list, canvas, legend] = [h("section.head"), h("section.list"), h("div.map"), h("div.legend")];
  const stage = h("section.stage", canvas, legend, belowMap);
  main.classList.add("beside-map");
  main.append(head, stage, list);
  return { head, list, canvas, legend };
}

/** One column that scrolls. @param {HTMLElement} main */
export function inColumn(main) {
  main.classList.add("in-column");
  return main.appendChild(h("div.column"));
}
