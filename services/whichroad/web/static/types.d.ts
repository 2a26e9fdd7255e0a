// What the page shows. Rows have the columns of the API and the result files, with times in epoch ms.

/** A position, with `x` and `y` in pixels at zoom 0, so that drawing only has to scale. */
export interface Place {
  lat: number;
  lng: number;
  x: number;
  y: number;
}

export type Evidence = "gps" | "camera" | "inferred" | "gap";
/** How a part of a route is known: its evidence, or that its fixes lie on no road. */
export type Basis = Evidence | "unmatched";

/** What is drawn of a stretch. */
export interface Line {
  line: Place[];
  road_class: string;
  evidence: Evidence;
  toll?: boolean;
  confidence?: number | null;
}

export interface Stretch extends Line {
  trip: number;
  start: number;
  end: number;
  way_id: number | null;
  name: string | null;
  ref: string | null;
  region: string | null;
  toll: boolean;
  tunnel: boolean;
  speed_limit_kmh: number | null;
  limit_source: string | null;
  length_m: number;
  p_motorway: number | null;
  confidence: number | null;
  camera: string;
  final: boolean;
  /** The route that came second, or no points. */
  runnerUp: Place[];
}

export interface Fix {
  time: number;
  lat: number | null;
  lon: number | null;
  road_lat: number | null;
  road_lon: number | null;
  status: string;
  scene: string | null;
  offset_m: number | null;
  speed_mps: number | null;
}

export interface Trip {
  trip: number;
  start: number;
  end: number;
  map: string | null;
  model: string | null;
  revision?: number;
}

export interface RoadEvent {
  id: string;
  vehicle: string;
  trip: number;
  kind: string;
  start: number;
  end: number;
  lat: number | null;
  lon: number | null;
  name: string | null;
  way_id: number | null;
  node_id: number | null;
  distance_m: number | null;
  speed_kmh: number | null;
  limit_kmh: number | null;
  confidence: number | null;
  evidence: Evidence;
}

/** Distances are in the units that the page is set to. */
export interface Mileage {
  vehicle: string;
  day?: string | null;
  region: string | null;
  road_class: string;
  toll: boolean;
  distance: number;
  uncertain: number;
  gap: number;
}

export interface Refusal {
  vehicle: string;
  what: string;
  reason: string;
  count: number;
  last: number;
}

/** The latest that a server knows of a vehicle. Its position, road and scene may be of different ages. */
export interface Latest {
  time: number | null;
  received: number;
  at: Place | null;
  speed_mps: number | null;
  heading: number | null;
  status: string | null;
  name: string | null;
  road_class: string | null;
  p_motorway: number | null;
  scene: string | null;
  scene_time: number | null;
  camera: string;
  no_gps: boolean;
  camera_stopped: boolean;
}

export interface Vehicle {
  vehicle: string;
  class?: string;
  /** Missing in a report, and where all that the vehicle sent was refused. */
  latest?: Latest;
  /** Those of the last day. */
  refusals: Refusal[];
  /** Where a report that had to be kept small stops drawing it. */
  cut?: number | null;
}

export interface RoadTile {
  extent: number;
  xy: number[];
  point_count: number[];
  road_class: number[];
  tunnel: number[];
}

export interface About {
  /** The one in use now. Its bounds are south, west, north and east, and its date may be empty. */
  map: { id: string; date: string; bounds: [number, number, number, number] } | null;
  /** The URL template of a raster tile server, or "". */
  tiles: string;
  notes: string[];
  /** Whether a report had to leave some out. */
  eventsAreCut?: boolean;
  /** What counts as speeding. */
  rules: { speeding_tolerance_kmh: number; speeding_seconds: number };
  /** A report's days and units are those of the files beside it. */
  fixed?: { zone: string; units: Units };
}

export type Units = "km" | "mi";

/** From the first ms up to, but without, the last. Either may be infinite. */
export interface Period {
  from: number;
  to: number;
}

/** Where the page gets its data: a server's API, or the tables inside a report. */
export interface Source {
  about: About;
  vehicles(only?: string): Promise<Vehicle[]>;
  trips(vehicle: string): Promise<Trip[]>;
  /** These three give what starts in the period. */
  stretches(vehicle: string, period: Period): Promise<Stretch[]>;
  fixes(vehicle: string, period: Period): Promise<Fix[]>;
  events(period: Period, only: { vehicle?: string; kinds?: string[] }): Promise<RoadEvent[]>;
  /** The period is of whole days. Without `byDay`, a source may add them up. */
  mileage(period: Period, only: { vehicle?: string; byDay?: boolean }): Promise<Mileage[]>;
  roads(level: number, x: number, y: number): Promise<RoadTile>;
  /** Only a report has every road that its fleet drove. */
  driven?(): Promise<Line[]>;
  /** Only a server's data changes, and can be changed. */
  server?: Server;
}

/** A vehicle's new token, and how to put it in each app. */
export interface Setup {
  vehicle: string;
  issued: string;
  gateway: string;
  warnings: string[];
  apps: { app: string; address: string; steps: string[]; qr_svg: string | null }[];
}

/** How far a file of history has come. */
export interface Progress {
  phase: "sending" | "waiting" | "reading" | "storing" | "done" | "failed";
  done?: number;
  total?: number;
  kept?: number;
  repeated?: number;
  unusable?: Record<string, number>;
  vehicles?: string[];
  notes?: string[];
  message?: string;
}

export interface Server {
  /** Its clock, since ages must not depend on this computer's. */
  now(): number;
  setClass(vehicle: string, vehicleClass: string): Promise<void>;
  /** Gives the server's receipt. */
  erase(vehicle: string): Promise<string>;
  recording(vehicle: string): Promise<Blob>;
  /** Without `gateway`, the server chooses the address that the vehicle sends to. */
  makeToken(vehicle: string, gateway?: string): Promise<Setup>;
  /** With those of senders that had no token of this server's, under the empty name. */
  refusals(since: number): Promise<Refusal[]>;
  loadHistory(
    file: File,
    options: Record<string, string>,
    progress: (progress: Progress) => void,
  ): Promise<void>;
  /** The vehicles whose routes wait to be matched again. */
  repairs(): Promise<string[]>;
}

/** Fills `main` until `signal` aborts. What it returns is called when the address changes within the screen. */
export type Screen = (main: HTMLElement, source: Source, signal: AbortSignal) => (() => void) | void;
