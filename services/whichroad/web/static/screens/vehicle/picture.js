// A route, and what is chosen of it, on a map.

/** @import { Place, RoadEvent, Source, Stretch } from "../../types.js" */
/** @import { Marker } from "../../map/markers.js" */
/** @import { Moment, Route } from "../../model/route.js" */
import { routeKey } from "../../map/legend.js";
import { createMap } from "../../map/map.js";
import { drawMarkers } from "../../map/markers.js";
import {
  BADGES,
  drawChosen,
  drawEvents,
  drawFixes,
  drawMoment,
  drawRunnersUp,
  routePainter,
} from "../../map/route.js";
import { placesOf } from "../../model/geometry.js";
import { render } from "../../ui/dom.js";

/** @typedef {{route: Route, highlighted: Stretch[], moment?: Moment, event?: RoadEvent, markers?: Marker[]}} Picture */

/** From further out, many fixes on top would make a measured line look dashed. */
const FIXES_ON_TOP_FROM_ZOOM = 16;
const FEW_FIXES = 25;

/** @type {Picture} */
export const BLANK = { route: { stretches: [], fixes: [], events: [] }, highlighted: [] };

/** @param {Stretch[]} stretches */
export const placesOn = (stretches) => stretches.flatMap(({ line, runnerUp }) => [...line, ...runnerUp]);

/** @param {HTMLElement} canvas @param {HTMLElement} legend @param {Source} source @param {AbortSignal} signal */
export function routeMap(canvas, legend, source, signal) {
  let picture = BLANK;
  let paint = routePainter([]);
  /** @type {Place[]} */
  let fixes = [];
  const map = createMap(
    canvas,
    source,
    (pen, view) => {
      const { route, highlighted, moment, event, markers = [] } = picture;
      drawChosen(pen, view, highlighted);
      const fixesOnTop = view.zoom >= FIXES_ON_TOP_FROM_ZOOM || fixes.length <= FEW_FIXES;
      if (!fixesOnTop) drawFixes(pen, view, fixes);
      paint(pen, view);
      drawRunnersUp(pen, view, highlighted);
      if (fixesOnTop) drawFixes(pen, view, fixes);
      if (moment) drawMoment(pen, view, moment, Boolean(moment.stop || (event && event.kind in BADGES)));
      drawEvents(pen, view, route.events);
      drawMarkers(pen, view, markers);
    },
    signal,
  );
  return {
    ...map,
    /** @param {Picture} shown */
    show(shown) {
      const { route, highlighted } = (picture = shown);
      [paint, fixes] = [routePainter(route.stretches), placesOf(route.fixes)];
      const runnerUp = highlighted.some(({ runnerUp }) => runnerUp.length);
      render(legend, routeKey(route.stretches, { fixes: fixes.length > 0, runnerUp, events: route.events }));
      map.redraw();
    },
  };
}
