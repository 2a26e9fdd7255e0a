// A map with its roads, and one canvas over it: a Leaflet layer for each shape would not stay fluid.

/** @import { Place, Source } from "../types.js" */
import { place } from "../model/geometry.js";
import { settings } from "../model/settings.js";
import { roadLayer } from "./roads.js";

/**
 * From places to the canvas.
 * @typedef {{x: (at: Place) => number, y: (at: Place) => number, shows: (at: Place) => boolean, zoom: number}} View
 */

const REACH_PX = 16;

/** Leaflet's canvas renderer, which already follows the map's moves, drawing whatever it is told to. */
const Sketch = L.Canvas.extend({
  /** A resize, a move and new data often come together, and are drawn once. @this {any} */
  _redraw() {
    this._frame ??= requestAnimationFrame(() => {
      this._frame = null;
      if (this._map) /** @type {any} */ (L.Canvas.prototype)._redraw.call(this);
    });
  },

  /** @this {any} */
  _draw() {
    const zoom = this._map.getZoom();
    const [scale, origin, { min, max }] = [2 ** zoom, this._map.getPixelOrigin(), this._bounds];
    /** @type {View} */
    const view = {
      zoom,
      x: (at) => at.x * scale - origin.x,
      y: (at) => at.y * scale - origin.y,
      shows: (at) => view.x(at) > min.x && view.x(at) < max.x && view.y(at) > min.y && view.y(at) < max.y,
    };
    this._ctx.save();
    this.options.draw(this._ctx, view);
    this._ctx.restore();
  },
});

/**
 * `element` must be in the page. `draw` is called whenever the map has moved, and by `redraw`.
 * @param {HTMLElement} element @param {Source} source @param {(pen: CanvasRenderingContext2D, view: View) => void} draw @param {AbortSignal} signal
 */
export function createMap(element, source, draw, signal) {
  // The end of an animated zoom would come after its screen has gone, or undo a later fit.
  const options = {
    zoomControl: false,
    minZoom: 2,
    maxZoom: 19,
    zoomSnap: 0.5,
    zoomAnimation: false,
    fadeAnimation: false,
  };
  const leaflet = L.map(element, { ...options, trackResize: false }).setView([25, 0], 2);
  Object.assign(element, {
    role: "application",
    ariaLabel: "Map. The arrow keys move it, and plus and minus zoom.",
  });
  leaflet.attributionControl.setPrefix(false).addAttribution("© OpenStreetMap contributors");
  L.control.zoom({ position: "topright" }).addTo(leaflet);
  L.control.scale({ metric: settings.units === "km", imperial: settings.units === "mi" }).addTo(leaflet);

  const { tiles } = source.about;
  const bounds = source.about.map?.bounds;
  const whole = bounds && L.latLngBounds([bounds[0], bounds[1]], [bounds[2], bounds[3]]);
  const ground = tiles
    ? L.tileLayer(tiles, { maxZoom: 19, opacity: 0.6 })
    : whole && roadLayer(source, whole);
  const sketch = new /** @type {any} */ (Sketch)({ draw, padding: 0.2 }).addTo(leaflet);

  const resizing = new ResizeObserver(() => leaflet.invalidateSize({ animate: false }));
  resizing.observe(element);
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    queueMicrotask(() => leaflet.remove()); // once the screen has noted where the map was
  });

  return {
    leaflet,
    redraw: () => void sketch._redraw(),

    /** With no places, all of the map. The roads are drawn only from the first move, so none is drawn in vain. @param {Place[]} places */
    fit(places, maxZoom = 17) {
      leaflet.invalidateSize({ animate: false });
      const box = places.length ? L.latLngBounds(places) : whole;
      if (box) leaflet.fitBounds(box, { padding: [36, 36], maxZoom, animate: false });
      ground?.addTo(leaflet);
    },

    /** Those on or near the map, if there are any: one stray vehicle must not shrink a fleet to a dot. @param {Place[]} places */
    withoutStrays(places) {
      const surroundings = whole?.pad(0.5);
      const near = places.filter((at) => surroundings?.contains([at.lat, at.lng]));
      return near.length ? near : places;
    },

    /** @param {{centre: L.LatLng, zoom: number}} view */
    returnTo({ centre, zoom }) {
      leaflet.setView(centre, zoom, { animate: false });
      ground?.addTo(leaflet);
    },

    /** Moves the map only if the place is near its edge or beyond. @param {Place} at */
    keepInSight(at) {
      if (!leaflet.getBounds().pad(-0.2).contains(at)) leaflet.panTo(at, { animate: false });
    },

    /** `reach` is how near, in pixels at zoom 0, counts as pointing at something. @param {"click" | "mousemove"} type @param {(at: Place, reach: number) => void} handle */
    onPointing(type, handle) {
      leaflet.on(type, ({ latlng }) =>
        handle(place(latlng.lat, latlng.lng), REACH_PX / 2 ** leaflet.getZoom()),
      );
    },

    /** Calls back when the user, and not the page, moves the map. @param {() => void} handle */
    onSteering(handle) {
      leaflet.on("dragstart", handle);
      element.addEventListener("keydown", ({ key }) => key.startsWith("Arrow") && handle());
    },
  };
}
