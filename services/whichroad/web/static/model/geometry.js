// Positions and lines.

/** @import { Fix, Place } from "../types.js" */

export const WORLD_PX = 256;
const EQUATOR_M = 40_075_017;
const RADIANS = Math.PI / 180;

/** @param {number} lat @param {number} lng @returns {Place} */
export function place(lat, lng) {
  const north = Math.asinh(Math.tan(Math.max(-85, Math.min(85, lat)) * RADIANS)) / (2 * Math.PI);
  return { lat, lng, x: (lng / 360 + 0.5) * WORLD_PX, y: (0.5 - north) * WORLD_PX };
}

/** @param {number | null} lat @param {number | null} lon */
export const placeIfAny = (lat, lon) => (lat === null || lon === null ? null : place(lat, lon));

/** @param {Fix[]} fixes */
export const placesOf = (fixes) => fixes.flatMap((fix) => placeIfAny(fix.lat, fix.lon) ?? []);

/** @param {Place} at */
export const metresPerPixel = (at) => (EQUATOR_M / WORLD_PX) * Math.cos(at.lat * RADIANS);

/** How far a place is from a line, in pixels at zoom 0, and the share of the line that lies before it. @param {Place} at @param {Place[]} line */
export function nearestOn(at, line) {
  let [distance, before, length] = [Infinity, 0, 0];
  line.forEach((to, k) => {
    const from = line[Math.max(k - 1, 0)];
    const [dx, dy] = [to.x - from.x, to.y - from.y];
    const step = Math.hypot(dx, dy);
    const share = Math.max(0, Math.min(1, ((at.x - from.x) * dx + (at.y - from.y) * dy) / step ** 2 || 0));
    const apart = Math.hypot(from.x + share * dx - at.x, from.y + share * dy - at.y);
    if (apart < distance) [distance, before] = [apart, length + share * step];
    length += step;
  });
  return { distance, share: before / length || 0 };
}

/** The place that has a share of the line before it. @param {Place[]} line @param {number} share @returns {Place | null} */
export function along(line, share) {
  const steps = line.slice(1).map((to, k) => Math.hypot(to.x - line[k].x, to.y - line[k].y));
  let left = share * steps.reduce((a, b) => a + b, 0);
  for (const [k, step] of steps.entries()) {
    if (left < step) {
      const [from, to, part] = [line[k], line[k + 1], left / step];
      return place(from.lat + part * (to.lat - from.lat), from.lng + part * (to.lng - from.lng));
    }
    left -= step;
  }
  return line.at(-1) ?? null;
}
