// Files that the page hands to its user.

import { h } from "./dom.js";

/** What a spreadsheet would evaluate, in ASCII or in full width, as in results/text.py. */
const FORMULA_START = /^(\s*[=+\-@＝＋－＠]|[\t\r])/;
const BYTE_ORDER_MARK = "\uFEFF"; // without it, Excel misreads accents

/** @typedef {string | number | boolean | null | undefined} Cell */

/** @param {Cell} value */
function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = value.replace(FORMULA_START, "'$1");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {string} name @param {Cell[][]} rows */
export function saveCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  save(`${name}.csv`, new Blob([BYTE_ORDER_MARK, lines.join("")], { type: "text/csv" }));
}

/** @param {string} name @param {Blob} content */
export function save(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name.replace(/[^\p{L}\p{N}._-]+/gu, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
