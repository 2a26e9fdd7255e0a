// Building elements. Strings only ever become text nodes, so a name cannot become markup.

export const byId = (id) => document.getElementById(id);

/** h("a.row.small", {href}, "text", child): properties are optional, and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { style, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const link = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;

export const loading = (what) => h("div.state", { role: "status" }, h("span.spinner"), `Loading ${what}…`);

export const empty = (title, ...advice) => h("div.state", h("h3", title), advice.map((text) => h("p", text)));

export function failure(error, retry) {
  const again = h("button", { onclick: retry }, "Try again");
  return h("div.state", { role: "alert" }, h("h3", "That did not load"), h("p", error.message), again);
}

export const stat = (value, label) => h("div.stat", h("b", value), h("span", label));

export const dot = (colour) => h("i.dot", { style: { background: colour } });

/** A bar of [colour, amount, title] parts. */
export function bar(parts) {
  const total = parts.reduce((sum, [, amount]) => sum + amount, 0);
  const part = ([background, amount, title]) =>
    amount > 0 && h("i", { title, style: { background, width: `${(100 * amount) / total}%` } });
  return h("div.bar", parts.map(part));
}

/** A button that is disabled while its action runs, and shows the error if that fails. */
export function action(label, run, selector = "button") {
  const problem = h("span.problem", { role: "alert", hidden: true });
  async function onclick() {
    button.disabled = problem.hidden = true;
    try {
      await run();
    } catch (error) {
      problem.hidden = false;
      button.parentNode.append(fill(problem, error.message));
    }
    button.disabled = false;
  }
  const button = h(selector, { onclick, type: "button" }, label);
  return button;
}

/** Shows a first few of many items, and a button for more. */
export function someOf(items, render, container, step = 100) {
  const more = h("button.more", { onclick: show });
  let shown = 0;
  function show() {
    container.append(...items.slice(shown, (shown += step)).map(render));
    more.hidden = shown >= items.length;
    fill(more, `Show more (${(items.length - shown).toLocaleString()} left)`);
  }
  show();
  return more;
}
