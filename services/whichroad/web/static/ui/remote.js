// Data that takes a while to come, may fail to, and may go out of date.

/** @import { Source } from "../types.js" */
import { messageOf } from "./parts.js";

const LEAST_PAUSE_MS = 2000;
const MOST_PAUSE_MS = 15_000;
/** The pause is this many times as long as the answer took, so that a large fleet costs its server little. */
const RESTRAINT = 8;

/** @template T */
export class Remote {
  /** The last answer to the current question. It outlives a refresh that fails. @type {T | undefined} */
  value;
  error = "";
  /** @type {string | undefined} */
  #question;
  #attempt = 0;
  #load;
  #changed;
  #signal;

  /** @param {() => Promise<T>} load @param {() => void} changed @param {AbortSignal} signal */
  constructor(load, changed, signal) {
    this.#load = load;
    this.#changed = changed;
    this.#signal = signal;
  }

  /** Forgets the value and loads another, unless the question is the same as before. @param {unknown[]} question */
  ask(...question) {
    if (JSON.stringify(question) === this.#question) return;
    this.#question = JSON.stringify(question);
    this.value = undefined;
    this.error = "";
    this.reload();
  }

  reload = async () => {
    const attempt = ++this.#attempt;
    const outcome = await this.#load().then(
      (value) => ({ value, error: "" }),
      (error) => ({ error: messageOf(error) }),
    );
    if (attempt !== this.#attempt || this.#signal.aborted) return;
    Object.assign(this, outcome);
    this.#changed();
  };

  /** Loads now and again and again, but not while the tab is hidden. */
  async keepFresh() {
    while (!this.#signal.aborted) {
      const began = performance.now();
      if (!document.hidden || this.value === undefined) await this.reload();
      const pause = Math.min(
        MOST_PAUSE_MS,
        Math.max(LEAST_PAUSE_MS, RESTRAINT * (performance.now() - began)),
      );
      await new Promise((wake) => setTimeout(wake, pause));
    }
  }
}

/**
 * A table holds still while it is read, but loses the rows of a vehicle that is erased, by whomever.
 * @param {Remote<{vehicle: string}[]>} table @param {Source} source @param {() => void} changed @param {AbortSignal} signal
 */
export function dropErased(table, source, changed, signal) {
  async function look() {
    const rows = table.value;
    if (!rows?.length) return null;
    const stored = new Set((await source.vehicles()).filter((it) => it.latest).map((it) => it.vehicle));
    const kept = rows.filter((row) => stored.has(row.vehicle));
    if (rows === table.value && kept.length < rows.length) {
      table.value = kept;
      changed();
    }
    return null;
  }
  if (source.server) new Remote(look, () => {}, signal).keepFresh();
}
