// The zone and units that everything is shown in. A screen is built afresh when they change.

/** @import { Units } from "../types.js" */

export const settings = { zone: "UTC", units: /** @type {Units} */ ("km") };

export const METRES = { km: 1000, mi: 1609.344 };
