// What both sources do to a row of the results.

/** @import { Mileage } from "../types.js" */
import { settings } from "../model/settings.js";

/** Takes the unit out of the columns' names. @param {any} row @returns {Mileage} */
export function mileageOf(row) {
  const { vehicle, day, region, road_class, toll } = row;
  const [distance, uncertain, gap] = ["distance", "uncertain", "gap"].map(
    (part) => row[`${part}_${settings.units}`],
  );
  return { vehicle, day, region, road_class, toll, distance, uncertain, gap };
}
