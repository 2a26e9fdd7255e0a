// What the page's words mean. Each is explained where it appears.

export const TERMS = {
  gps: "GPS fixes were recorded along this road, and they chose it.",
  camera: "GPS alone would have chosen another road. What the camera saw settled it.",
  inferred:
    "No fixes were recorded here. This is the likeliest way between the fixes on either side, and the vehicle may have taken another.",
  unmatched:
    "The fixes lie where the map has no road, or outside the map. The distance is that of straight lines through them.",
  gap: "No fixes were recorded, and no one route fits the time. The distance is a straight line, so the least that was driven.",
  doubt: "There are fixes, but the chance that this is the right road is under 90%.",
  certain: "On a road that fixes show, with a confidence of 90% or more.",
  uncertain:
    "On a road, but inferred, with a confidence under 90%, or in doubt between a motorway and another road.",
  confidence:
    "The matcher's estimate of the chance that this is right. Almost certain is 99% or more, very likely 90%, and in some doubt 60%.",
  toll: "The map says that this class of vehicle pays here. It is part of the distance, not added to it.",
  runner_up:
    "The route that came second. Where the camera decided, it is what GPS alone chose. It is shown only where it takes another road.",
  fix: "A position as the GPS receiver gave it, before it was put on a road.",
  scene:
    "The kind of place that the camera saw. It is evidence for a road, not the road's class. No picture is kept.",
  provisional: "The answer so far. Later fixes may still change it.",
  region:
    "One of the areas given with --regions. Distance where two overlap has both names, and counts once.",
  vehicle_class:
    "Tolls, speed limits and forbidden ways depend on it. Changing it revises them for all stored trips.",
  reporting: "Its position is under 10 minutes old.",
  no_gps: "It sends views or heartbeats, but no position. It is drawn hollow, where it last was.",
  silent: "Nothing is known of its last 10 minutes. It is drawn hollow, where it last was.",
  camera_trouble: "Its camera has stopped sending, or is ignored as frozen, covered or unreliable.",
  refused: "Some of what it sent since yesterday could not be used.",
};
