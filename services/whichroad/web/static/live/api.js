// The server's API, called with the operator's token.

import { h } from "./dom.js";

const PAGE_ROWS = 50_000;
const ANSWER_TIMEOUT_MS = 60_000;

/** Fires "refused" when the server no longer takes the token. */
export const session = new EventTarget();
export const token = () => sessionStorage.getItem("token");

let serverAheadMs = 0;
/** The server's clock, since the ages that the page shows must not depend on this computer's. */
export const now = () => Date.now() + serverAheadMs;

export async function call(path, query = {}, { signal, method } = {}) {
  const headers = { Authorization: `Bearer ${token()}` };
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), ANSWER_TIMEOUT_MS);
  let response;
  try {
    const either = AbortSignal.any([silence.signal, signal].filter(Boolean));
    response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { headers, method, signal: either });
  } catch {
    throw new Error("The server cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
  serverAheadMs = Date.parse(response.headers.get("Date")) - Date.now() || 0;
  if (response.ok) return response;
  if (response.status === 401 || response.status === 403) session.dispatchEvent(new Event("refused"));
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered with status ${response.status}.`);
}

export const json = async (...request) => (await call(...request)).json();

/** Every row of a table, from all its pages. */
export async function rows(path, query, options) {
  let page = await json(path, { ...query, limit: PAGE_ROWS }, options);
  let items = page.items;
  while (page.next) {
    page = await json(path, new URL(page.next, location).searchParams, options);
    items = items.concat(page.items);
  }
  return items;
}

export async function download(path, query, filename) {
  const href = URL.createObjectURL(await (await call(path, query)).blob());
  h("a", { href, download: filename.replace(/[^\p{L}\p{N}._-]+/gu, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
