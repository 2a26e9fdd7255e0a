// Adding up rows of mileage, in whole thousandths so that every grouping comes to the same total.

/** @import { Mileage } from "../types.js" */

/** They add up to the distance. */
export const MILEAGE_PARTS = /** @type {const} */ ([
  { key: "certain", label: "Certain" },
  { key: "uncertain", label: "Uncertain" },
  { key: "unmatched", label: "Off the map's roads" },
  { key: "gap", label: "Gaps" },
]);

/** @param {Mileage[]} rows */
export function addUp(rows) {
  const total = {
    distance: 0,
    certain: 0,
    uncertain: 0,
    unmatched: 0,
    gap: 0,
    motorway: 0,
    toll: 0,
    uncertainToll: 0,
  };
  for (const row of rows) {
    const isOnRoad = row.road_class !== "unmatched";
    // A row has two parts, and each was rounded by itself. The surer one takes what is left of the distance.
    const distance = Math.round(1000 * row.distance);
    const doubted = Math.round(1000 * (isOnRoad ? row.uncertain : row.gap));
    total.distance += distance;
    total[isOnRoad ? "certain" : "unmatched"] += distance - doubted;
    total[isOnRoad ? "uncertain" : "gap"] += doubted;
    if (row.road_class === "motorway") total.motorway += distance;
    if (row.toll) {
      total.toll += distance;
      total.uncertainToll += doubted;
    }
  }
  return total;
}
