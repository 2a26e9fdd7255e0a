// Loading a file of drives that were recorded earlier.

/** @import { Progress, Screen, Server, Source } from "../types.js" */
import { link } from "../ui/address.js";
import { allDays } from "../ui/dates.js";
import { h, render } from "../ui/dom.js";
import { field, messageOf, notice } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { counted, decimal, spelt } from "../words/amounts.js";
import { inColumn } from "./frame.js";

const PHASES = {
  sending: "Sending the file",
  waiting: "Waiting for another file",
  reading: "Reading",
  storing: "Storing",
};
const LINKED_VEHICLES = 12;
/** By the API's name: a label and an example. Up to its comma, the label is the field's name. */
const OPTIONS = {
  vehicle: ["Vehicle, if the file names none", "van-7"],
  timezone: ["Time zone, if its times name none", "Europe/Lisbon"],
};
const RARE_OPTIONS = {
  columns: ["Columns", "time=ts,lat=y,lon=x"],
  speed_unit: ["Unit of speed", "kmh"],
  date_order: ["Order of dates", "dmy"],
  date: ["Date, if its times have none", "2026-03-02"],
  encoding: ["Encoding", "cp1252"],
};

/** The readers of files name options as the command line does. Here they are fields. @param {string} message */
function inFormTerms(message) {
  /** @type {Record<string, string[]>} */
  const options = { ...OPTIONS, ...RARE_OPTIONS };
  return message.replace(
    /(pass (?:its )?)?--([a-z-]+)( (?=\w+=|[dmy]{3}\b))?/g,
    (all, verb, option, value) => {
      const name = options[option.replaceAll("-", "_")]?.[0].split(",")[0];
      return name ? `${verb ? "use " : ""}the field “${name}”${value ? " set to " : ""}` : all;
    },
  );
}

/** The load goes on, and is shown again, if the operator looks at another screen meanwhile. @type {Progress | null} */
let progress = null;
let showProgress = () => {};
const isBusy = () => progress !== null && progress.phase in PHASES;
addEventListener("beforeunload", (event) => isBusy() && event.preventDefault());

/** @param {Record<string, string[]>} options */
const fields = (options) =>
  h(
    "div.filters",
    Object.entries(options).map(([name, [label, example]]) =>
      field(label, h("input", { name, placeholder: `e.g. ${example}`, autocapitalize: "none" })),
    ),
  );

/** @param {Progress} done @param {string[] | undefined} waiting the vehicles whose routes are out of date @param {Source} source */
function outcome({ kept = 0, repeated, unusable = {}, vehicles = [], notes = [] }, waiting, source) {
  const left = waiting && vehicles.filter((name) => waiting.includes(name)).length;
  const remarks = [
    ...Object.entries(unusable).map(
      ([reason, count]) => `${counted(count, "row")} not used: ${spelt(reason).toLowerCase()}.`,
    ),
    ...notes.map(inFormTerms),
  ];
  return [
    h(
      "p.success",
      h("b", `${counted(kept, "fix", "fixes")} of ${counted(vehicles.length, "vehicle")} stored. `),
      repeated && `${decimal(repeated)} were there already.`,
    ),
    remarks.length > 0 && notice(remarks.map((text) => h("span", text))),
    h(
      left ? "p.waiting" : "p.muted",
      left
        ? `Matching: ${counted(left, "vehicle")} to go. You need not wait here.`
        : "Their trips appear as they are matched.",
    ),
    h(
      "div.chips",
      vehicles
        .slice(0, LINKED_VEHICLES)
        .map((name) => h("a.chip", { href: link("vehicle", { name }) }, name)),
      h("a.chip", { href: link("fleet") }, "The whole fleet"),
      h("a.chip", { href: link("mileage", { ...allDays(source), by: "day" }) }, "Mileage of all days"),
      h("a.chip", { href: link("events", allDays(source)) }, "Events of all days"),
    ),
  ];
}

/** @type {Screen} */
export function historyScreen(main, source, signal) {
  const server = /** @type {Server} */ (source.server);
  const submit = /** @type {HTMLButtonElement} */ (h("button.primary", "Load it"));
  const state = h("div.steps", { role: "status" });
  const rare = h("details", h("summary", "If the file is not understood"), fields(RARE_OPTIONS));
  const form = /** @type {HTMLFormElement} */ (
    h(
      "form.card",
      { onsubmit: (event) => (event.preventDefault(), load()) },
      field(
        "A track file, such as CSV, GPX or NMEA, of up to 1 GB",
        h("input", { type: "file", name: "file", required: true }),
      ),
      fields(OPTIONS),
      rare,
      h("div", submit),
    )
  );
  inColumn(main).append(
    h("h1", "Load history"),
    h("p.muted", "Drives of any age join those that are stored. A file that is loaded twice counts once."),
    form,
    state,
  );

  async function load() {
    const { file, ...given } = Object.fromEntries(new FormData(form));
    const options = Object.fromEntries(
      Object.entries(given)
        .map(([name, value]) => [name, String(value).trim()])
        .filter(([, value]) => value),
    );
    /** @param {Progress} news */
    function hear(news) {
      progress = news;
      showProgress();
    }
    hear({ phase: "sending" });
    const message = await server
      .loadHistory(/** @type {File} */ (file), options, hear)
      .then(() => "The server stopped answering before the end. Load the file again.", messageOf);
    if (isBusy()) hear({ phase: "failed", message });
    if (progress?.phase === "failed") rare.setAttribute("open", "");
  }

  const repairs = new Remote(async () => (progress?.phase === "done" ? server.repairs() : []), show, signal);
  function show() {
    submit.disabled = isBusy();
    if (!progress) return;
    const { phase, done, total, message } = progress;
    render(
      state,
      h(
        "section.card",
        phase === "done"
          ? outcome(progress, repairs.value, source)
          : phase === "failed"
            ? h("p.problem", inFormTerms(message ?? ""))
            : field(`${PHASES[phase]}…`, h("progress", total ? { value: done, max: total } : {})),
      ),
    );
  }
  showProgress = show;
  show();
  repairs.keepFresh();
}
