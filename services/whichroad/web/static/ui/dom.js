// Building and updating elements. Strings only ever become text nodes, so a name cannot become markup.

/** @typedef {Node | string | false | 0 | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const HANDLERS = /** @type {const} */ (["onclick", "oninput", "onchange", "onsubmit"]);

/** `h("a.row.small", {href}, "text", child)`. Attributes are optional, and empty children are left out. @param {string} selector @param {Attributes | Child} [first] @param {Children} rest */
export function h(selector, first, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (first?.constructor !== Object) rest.unshift(/** @type {Child} */ (first));
  else for (const [name, value] of Object.entries(first)) setAttribute(element, name, value);
  element.append(...nodesOf(rest));
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {Attributes[string]} value */
function setAttribute(element, name, value) {
  if (typeof value === "function") Object.assign(element, { [name]: value });
  else if (name === "style")
    element.style.cssText = String(value); // the content policy forbids the attribute
  else if (name.startsWith("aria-") && typeof value === "boolean") element.setAttribute(name, String(value));
  else if (value === true) element.setAttribute(name, "");
  else if (value !== false && value !== null && value !== undefined)
    element.setAttribute(name, String(value));
}

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  return child ? [typeof child === "string" ? new Text(child) : child] : [];
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof HTMLElement && node.dataset.key) || null;

/**
 * Makes the children of `parent` look like `children`, keeping the elements that are there. So a refresh
 * loses no focus, click, scroll position or half-typed text. An element with a `data-key` keeps its identity.
 * @param {Element} parent @param {Children} children
 */
export function render(parent, ...children) {
  const wanted = nodesOf(children);
  const unused = Map.groupBy(parent.childNodes, (node) => `${node.nodeName} ${keyOf(node)}`);
  const kept = wanted.map((node) => unused.get(`${node.nodeName} ${keyOf(node)}`)?.shift());
  for (const nodes of unused.values()) for (const node of nodes) node.remove();
  const focused = document.activeElement;
  let next = parent.firstChild;
  wanted.forEach((node, k) => {
    const old = kept[k];
    if (old) update(old, node);
    if (old && old === next) next = old.nextSibling;
    else parent.insertBefore(old ?? node, next);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/** @param {Node} old @param {Node} model */
function update(old, model) {
  if (!(old instanceof HTMLElement && model instanceof HTMLElement)) {
    if (old.nodeValue !== model.nodeValue) old.nodeValue = model.nodeValue;
    return;
  }
  const value = "value" in model && model.value;
  for (const name of old.getAttributeNames()) if (!model.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of model.attributes)
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  for (const name of HANDLERS) Object.assign(old, { [name]: model[name] });
  render(old, ...model.childNodes);
  const isField = old instanceof HTMLInputElement || old instanceof HTMLSelectElement;
  if (isField && old !== document.activeElement && old.type !== "file") old.value = String(value);
}

/** @type {Map<string, string>} */
const colours = new Map();

/** A colour of the style sheet, for a canvas. @param {string} name */
export function colour(name) {
  const value = colours.get(name) ?? getComputedStyle(document.body).getPropertyValue(`--${name}`);
  colours.set(name, value);
  return value;
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function sharpPen(canvas, width, height) {
  Object.assign(canvas, {
    width: Math.round(width * devicePixelRatio),
    height: Math.round(height * devicePixelRatio),
  });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}
