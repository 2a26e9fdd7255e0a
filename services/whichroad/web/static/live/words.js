// Values as an operator reads them, and their colours.

const METRES = { km: 1000, mi: 1609.344 };

export const CLASSES = {
  motorway: "Motorway",
  trunk: "Trunk",
  primary: "Primary",
  secondary: "Secondary",
  tertiary: "Tertiary",
  unclassified: "Minor",
  residential: "Residential",
  service_other: "Service",
  ferry: "Ferry",
  unmatched: "Unmatched",
};

export const IGNORED_CAMERAS = {
  frozen: ["Frozen", "It sends the same picture while the vehicle moves. Restart the camera."],
  covered: ["Covered", "It shows nothing that looks like a road. Clear the lens and check its aim."],
  wrong: ["Unreliable", "It contradicts GPS where GPS is sure. Check its aim, or train on its views with whichroad learn."],
};

const colours = new Map();
function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.body).getPropertyValue(name));
  return colours.get(name);
}
export const classColour = (roadClass) => colour(`--class-${roadClass ?? "unmatched"}`);
export const sceneColour = (scene) => colour(`--scene-${scene}`);

export const units = () => localStorage.getItem("units") ?? "km";

const tenths = new Intl.NumberFormat(undefined, { minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const decimal = (value) => tenths.format(value);

export function distance(metres) {
  if (units() === "km" && metres < 950) return `${Math.round(metres / 10) * 10} m`;
  if (units() === "mi" && metres < 300) return `${Math.round(metres / 3.048) * 10} ft`;
  return `${decimal(metres / METRES[units()])} ${units()}`;
}

export const speed = (mps) => `${Math.round((mps * 3600) / METRES[units()])} ${units() === "km" ? "km/h" : "mph"}`;

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const sceneName = (scene) => scene[0].toUpperCase() + scene.slice(1).replace("_", " ");

export function roadName({ name, road_class, status }) {
  if (name) return name;
  if (status === "off_map") return "Outside the map";
  if (!road_class) return "No position yet";
  return road_class === "unmatched" ? "No known road" : `Unnamed ${CLASSES[road_class].toLowerCase()} road`;
}

export function duration(ms) {
  const minutes = Math.round(ms / 60_000);
  if (ms < 60_000) return `${Math.round(ms / 1000)} s`;
  if (minutes < 60) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.round(minutes / 1440)} days`;
}

export const ago = (ms) => (ms < 10_000 ? "now" : `${duration(ms).replace(/ h .*/, " h")} ago`);

const formatter = (options) => {
  const { format } = new Intl.DateTimeFormat(undefined, options);
  return (time) => format(new Date(time));
};
export const clock = formatter({ timeStyle: "short" });
export const exactClock = formatter({ timeStyle: "medium" });
export const dateAndClock = formatter({ dateStyle: "medium", timeStyle: "short" });
