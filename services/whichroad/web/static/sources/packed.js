// The tables inside a report: the reverse of results/report/packing.py.

/** @import { Place } from "../types.js" */
import { place } from "../model/geometry.js";

const NULL = -(2 ** 50);

/** @typedef {{bytes: string, scale?: number, labels?: unknown[]}} PackedColumn */
/** @typedef {{length: number, columns: Record<string, PackedColumn>}} PackedTable */

/** @param {PackedColumn} column @param {number} length */
async function integersOf({ bytes }, length) {
  const binary = atob(bytes);
  const deflated = new Uint8Array(binary.length);
  for (let k = 0; k < binary.length; k++) deflated[k] = binary.charCodeAt(k);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const values = new Float64Array(length);
  for (let k = 0, value = 0; k < length; k++) {
    let zigzag = 0;
    for (let at = planes.length - length + k; at >= 0; at -= length) zigzag = zigzag * 256 + planes[at];
    values[k] = value += planes[k] & 1 ? -(zigzag + 1) / 2 : zigzag / 2;
  }
  return values;
}

/** Columns stay arrays of numbers, and a row is made only when it is asked for. @param {PackedTable} table */
export async function unpack({ length, columns }) {
  const entries = Object.entries(columns);
  const arrays = await Promise.all(entries.map(([, column]) => integersOf(column, length)));
  const integers = Object.fromEntries(entries.map(([name], k) => [name, arrays[k]]));
  /** @param {number} index @returns {any} */
  function row(index) {
    /** @type {Record<string, unknown>} */
    const cells = {};
    for (const [name, { labels, scale = 1 }] of entries) {
      const value = integers[name][index];
      cells[name] = value === NULL ? null : labels ? labels[value] : value / scale;
    }
    return cells;
  }
  return { length, integers, row, rows: () => Array.from({ length }, (_, index) => row(index)) };
}

/** Gives the function from a row to its line. @param {{counts: PackedTable, points: PackedTable}} lines */
export async function unpackLines(lines) {
  const [counts, points] = await Promise.all([unpack(lines.counts), unpack(lines.points)]);
  const [{ count }, { lat, lon }] = [counts.integers, points.integers];
  let total = 0;
  const ends = count.map((length) => (total += length));
  /** @param {number} index */
  return (index) => {
    /** @type {Place[]} */
    const line = [];
    for (let k = ends[index] - count[index]; k < ends[index]; k++)
      line.push(place(lat[k] / 1e6, lon[k] / 1e6));
    return line;
  };
}
