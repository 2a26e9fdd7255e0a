// Calling the server with the operator's token.

/** @import { Progress } from "../types.js" */
import { forgetToken, token } from "./token.js";

const SLOW_MS = 5000;
const PATIENCE_MS = 60_000;
const PAGE_ROWS = 50_000;
const MOST_ROWS = 300_000;
const UNREACHABLE = "The server cannot be reached.";

/** @typedef {Record<string, string | number | undefined>} Query */

/** Fires "change" when `trouble` does. */
export const connection = Object.assign(new EventTarget(), { trouble: "" });

/** @param {string} trouble */
function report(trouble) {
  if (trouble === connection.trouble) return;
  connection.trouble = trouble;
  connection.dispatchEvent(new Event("change"));
}

let serverAheadMs = 0;
export const now = () => Date.now() + serverAheadMs;

/** @param {Response} response */
function setClock(response) {
  const aheadMs = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  // The header has whole seconds and is a little old, so a small difference is no evidence.
  serverAheadMs = Math.abs(aheadMs) > 5000 ? aheadMs : 0;
}

/** Throws an error in words for the operator. A change is waited for as long as it takes. @param {string} path @param {Query} [query] @param {RequestInit} [request] */
export async function call(path, query = {}, request = {}) {
  const isReading = !request.method;
  const patience = new AbortController();
  const timers = isReading
    ? [
        setTimeout(report, SLOW_MS, "The server is slow to answer."),
        setTimeout(() => patience.abort(), PATIENCE_MS),
      ]
    : [];
  let response;
  try {
    const headers = { Authorization: `Bearer ${token()}`, ...request.headers };
    response = await fetch(urlOf(path, query), { signal: patience.signal, ...request, headers });
  } catch {
    if (isReading) report(UNREACHABLE);
    throw new Error(UNREACHABLE);
  } finally {
    timers.forEach(clearTimeout);
  }
  setClock(response);
  if (isReading) report(response.status >= 500 ? "The server cannot answer just now." : "");
  if (response.ok) return response;
  throw await errorOf(response);
}

/** @param {string} path @param {Query} query */
function urlOf(path, query) {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return `api/${path}?${new URLSearchParams(given)}`;
}

/** @param {Response} response */
async function errorOf(response) {
  if (response.status === 401 || response.status === 403) forgetToken("refused");
  const { detail } = await response.json().catch(() => ({}));
  return new Error(
    typeof detail === "string" ? detail : `The server answered with status ${response.status}.`,
  );
}

/** Hears how much is sent, which `fetch` cannot tell, and then each latest line of the answer's JSON. @param {string} path @param {Query} query @param {File} file @param {(progress: Progress) => void} progress */
export async function upload(path, query, file, progress) {
  const request = new XMLHttpRequest();
  request.open("POST", urlOf(path, query));
  request.setRequestHeader("Authorization", `Bearer ${token()}`);
  request.upload.onprogress = ({ loaded, total }) => progress({ phase: "sending", done: loaded, total });
  request.onprogress = request.onload = () => {
    const line = request.status === 200 && request.responseText.split("\n").at(-2);
    if (line) progress(JSON.parse(line));
  };
  await new Promise((ended) => {
    request.onloadend = ended;
    request.send(file);
  });
  if (!request.status)
    throw new Error("The connection broke. Load the file again: nothing is counted twice.");
  if (request.status !== 200)
    throw await errorOf(new Response(request.responseText, { status: request.status }));
}

/** @param {Parameters<typeof call>} request */
export const json = async (...request) => (await call(...request)).json();

/** @param {string} method @param {string} path @param {object} body @param {Query} [query] */
export const send = (method, path, body, query) =>
  call(path, query, { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });

/** Every row of a table, from all its pages. @param {string} path @param {Query} query @returns {Promise<any[]>} */
export async function rows(path, query) {
  let page = await json(path, { ...query, limit: PAGE_ROWS });
  let items = page.items;
  while (page.next) {
    if (items.length >= MOST_ROWS)
      throw new Error("That is too much for a page. Choose fewer days, or use the API.");
    page = await json(path, Object.fromEntries(new URL(page.next, location.href).searchParams));
    items = items.concat(page.items);
  }
  return items;
}
