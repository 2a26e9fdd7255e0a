// A table that sorts, totals and exports. One list of columns does all three, so they cannot disagree.

/** @import { Child } from "./dom.js" */
/** @import { Cell } from "./files.js" */
/** @import { TERMS } from "../words/terms.js" */
import { byText, sum } from "../model/lists.js";
import { decimal } from "../words/amounts.js";
import { amend, parameter } from "./address.js";
import { h } from "./dom.js";
import { saveCsv } from "./files.js";
import { button, pager, term } from "./parts.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} key its name in the address
 * @property {string} label
 * @property {(row: Row) => Cell} value what is sorted, and unless the next two say otherwise, shown and exported
 * @property {(row: Row) => Child} [show]
 * @property {(row: Row) => Cell} [exported]
 * @property {string} [unit]
 * @property {number} [digits] makes it a column of numbers
 * @property {boolean} [summed]
 * @property {keyof typeof TERMS} [term]
 */

/** @param {{label: string, unit?: string}} column */
const heading = ({ label, unit }) => (unit ? `${label} (${unit})` : label);

/** By the address's `sort`, which is a column's key, with a minus for falling order. @template Row @param {Column<Row>[]} columns @param {Row[]} rows */
function sorted(columns, rows) {
  const order = parameter("sort");
  const column = columns.find(({ key }) => key === order.replace("-", ""));
  if (!column) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  const keyed = rows.map((row) => ({ row, value: column.value(row) ?? "" }));
  const [blank, filled] = [true, false].map((wanted) =>
    keyed.filter(({ value }) => (value === "") === wanted),
  );
  filled.sort(
    (a, b) => sign * (typeof a.value === "string" ? byText(a.value, String(b.value)) : +a.value - +b.value),
  );
  return [...filled, ...blank].map(({ row }) => row);
}

/** @template Row @param {Column<Row>} column */
function header(column) {
  const { key, digits } = column;
  const order = parameter("sort");
  const [first, second] = digits === undefined ? [key, `-${key}`] : [`-${key}`, key];
  const direction = order === key ? "ascending" : order === `-${key}` ? "descending" : null;
  return h(
    digits === undefined ? "th" : "th.number",
    { scope: "col", "aria-sort": direction },
    button(heading(column), () => amend({ sort: order === first ? second : first }), { class: "sorter" }),
    column.term && term(column.term, h("span.help", { role: "img", "aria-label": `About ${column.label}` })),
  );
}

/** @template Row @param {Column<Row>} column @param {Cell} value @param {Child} [shown] */
function cell(column, value, shown) {
  const attributes = { "data-label": heading(column) };
  if (column.digits === undefined) return h("td", attributes, shown ?? String(value ?? ""));
  const text = typeof value === "number" && decimal(value, column.digits);
  return h(value ? "td.number" : "td.number.nought", attributes, shown ?? text);
}

/** Returns the function that draws the table. @param {() => void} changed */
export function sortableTable(changed) {
  const pages = pager(changed);
  /** @template Row @param {string} caption @param {Column<Row>[]} columns @param {Row[]} rows */
  return (caption, columns, rows) => {
    /** @param {Column<Row>} column */
    const total = (column) =>
      column.summed
        ? cell(
            column,
            sum(rows, (row) => Number(column.value(row))),
          )
        : h("td");
    /** @param {Row} row */
    const line = (row) =>
      h(
        "tr",
        columns.map((column) => cell(column, column.value(row), column.show?.(row))),
      );
    return h(
      "div.card.table",
      h(
        "table",
        { "aria-label": caption },
        h("thead", h("tr", columns.map(header))),
        h(
          "tbody.total",
          h("tr", h("th", { scope: "row" }, `Total of ${decimal(rows.length)}`), columns.slice(1).map(total)),
        ),
        h("tbody.rows", pages.first(sorted(columns, rows)).map(line)),
      ),
      pages.more(rows),
    );
  };
}

/** The same columns and rows in the same order, with those that wait behind "Show more". @template Row @param {string} name @param {Column<Row>[]} columns @param {Row[]} rows */
export function exportButton(name, columns, rows) {
  /** @param {Row} row */
  const cells = (row) => columns.map((column) => (column.exported ?? column.value)(row));
  const run = () => saveCsv(name, [columns.map(heading), ...sorted(columns, rows).map(cells)]);
  return button("Export CSV", run, { disabled: !rows.length });
}
