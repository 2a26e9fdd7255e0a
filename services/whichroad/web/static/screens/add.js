// Adding a vehicle: its token, the address for its app, and its first request.

/** @import { Refusal, Screen, Server, Setup, Source } from "../types.js" */
import { link, parameter } from "../ui/address.js";
import { h, render } from "../ui/dom.js";
import { button, copyButton, field, messageOf, notice } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { refusalSentence } from "../words/trouble.js";
import { positionAge, whereabouts } from "./fleet/status.js";
import { inColumn } from "./frame.js";

/** @param {Refusal} refusal */
const kindOf = ({ vehicle, what, reason }) => JSON.stringify([vehicle, what, reason]);

/** The function that it returns says what has come since the token was made. @param {Source} source @param {Server} server @param {Setup} setup */
function watcher(source, server, { vehicle: name, issued }) {
  const since = Date.parse(issued);
  return async () => {
    const [[vehicle], refusals] = await Promise.all([source.vehicles(name), server.refusals(since)]);
    return {
      arrived: vehicle?.latest && vehicle.latest.received >= since ? vehicle : null,
      refusals: refusals.filter((it) => [name, ""].includes(it.vehicle) && it.last >= since),
    };
  };
}

/** @param {Setup} setup @param {Setup["apps"][number]} chosen @param {(app: string) => void} choose */
function appSteps({ apps, warnings }, chosen, choose) {
  const { app, address, steps, qr_svg } = chosen;
  return [
    h(
      "div.chips",
      { role: "group", "aria-label": "Apps" },
      apps.map((it) =>
        button(it.app, () => choose(it.app), { class: "chip", "aria-pressed": it === chosen }),
      ),
    ),
    warnings.length > 0 && notice(warnings.map((text) => h("span", text))),
    h(
      "div.setup",
      h(
        "div.grow",
        h(
          "ol",
          steps.map((step) => h("li", step)),
        ),
        h("code.address", address),
        h(
          "div.tools",
          copyButton("Copy", address),
          h("span.muted", "It holds the vehicle's token, so treat it as a password."),
        ),
      ),
      qr_svg &&
        h("img", { src: `data:image/svg+xml,${encodeURIComponent(qr_svg)}`, alt: `QR code for ${app}` }),
    ),
  ];
}

/** @param {Awaited<ReturnType<ReturnType<typeof watcher>>> | undefined} news @param {number} now */
function firstRequest(news, now) {
  const { arrived, refusals = [] } = news ?? {};
  const relevant = refusals.filter(
    (it) => !arrived || (it.vehicle && it.last > (arrived.latest?.received ?? 0)),
  );
  return [
    arrived
      ? h(
          "p.success",
          h("b", "It has arrived. "),
          `${whereabouts(arrived)} · ${positionAge(arrived, now)}. `,
          h("a", { href: link("vehicle", { name: arrived.vehicle }) }, "Open the vehicle"),
        )
      : h(
          "p.waiting",
          "Waiting. Start the app; its first request shows here within a few seconds. If none does, the device cannot reach the address above.",
        ),
    relevant.map((it) =>
      h(
        "p.notice",
        { "data-key": kindOf(it) },
        it.vehicle ? "" : "From an unknown device, perhaps this one: ",
        refusalSentence(it, now),
      ),
    ),
  ];
}

/** @type {Screen} */
export function addScreen(main, source, signal) {
  const server = /** @type {Server} */ (source.server);
  const [name, gateway] = /** @type {HTMLInputElement[]} */ ([
    h("input", {
      required: true,
      value: parameter("name"),
      placeholder: "van-7",
      autocomplete: "off",
      autocapitalize: "none",
    }),
    h("input", { placeholder: "Chosen by the server", inputmode: "url", autocapitalize: "none" }),
  ]);
  const [problem, steps] = [h("p.problem", { role: "alert" }), h("div.steps")];
  inColumn(main).append(
    h("h1", "Add a vehicle"),
    h(
      "form.card",
      { onsubmit: (event) => (event.preventDefault(), makeToken()) },
      h("h2", "1. Name it"),
      h(
        "div.filters",
        field("The vehicle's name", name),
        field("This server's address, as the vehicle reaches it", gateway),
        h("button.primary", "Make its token"),
      ),
      problem,
    ),
    steps,
  );

  let app = "";
  let watching = new AbortController();

  async function makeToken() {
    watching.abort();
    watching = new AbortController();
    const ended = AbortSignal.any([signal, watching.signal]);
    render(problem);
    render(steps);
    const setup = await server
      .makeToken(name.value.trim(), gateway.value.trim() || undefined)
      .catch((error) => render(problem, messageOf(error)));
    if (!setup || ended.aborted) return;
    gateway.value = setup.gateway;
    const show = () =>
      render(
        steps,
        h(
          "section.card",
          h("h2", "2. Set up its app"),
          appSteps(
            setup,
            setup.apps.find((it) => it.app === app) ?? setup.apps[0],
            (chosen) => ((app = chosen), show()),
          ),
        ),
        h(
          "section.card",
          h("h2", "3. Watch its first request"),
          h("div", { role: "status" }, firstRequest(news.value, server.now())),
        ),
      );
    const news = new Remote(watcher(source, server, setup), show, ended);
    show();
    news.keepFresh();
  }
}
