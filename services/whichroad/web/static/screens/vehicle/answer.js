// What is known of a moment or an event, as the vehicle's screen and the sheet both say it.

/** @import { Fix, RoadEvent, Stretch } from "../../types.js" */
/** @import { Moment } from "../../model/route.js" */
/** @import { Child } from "../../ui/dom.js" */
import { basisTerm } from "../../map/legend.js";
import { basisOf, isMeasured } from "../../model/route.js";
import { exactClock } from "../../model/time.js";
import { term } from "../../ui/parts.js";
import { distance, duration, listed, spelt } from "../../words/amounts.js";
import { eventConfidence, eventFacts, kindName } from "../../words/events.js";
import {
  FIX_STATUSES,
  ROAD_CLASSES,
  confidence,
  motorwayOrNot,
  roadName,
  severalNames,
  speedLimit,
} from "../../words/roads.js";
import { CAMERA_TROUBLES } from "../../words/trouble.js";

/** @param {Moment} moment @param {RoadEvent} [event] */
export function headline({ stretch, stop }, event) {
  if (event) return [kindName(event.kind), severalNames(event.name)].filter(Boolean).join(": ");
  if (stop) return stop.name ? `Stopped at ${severalNames(stop.name)}` : "Stopped";
  return stretch ? roadName(stretch) : "No route is known for this time";
}

/** A fix's offset is from the road that it was put on, and says nothing for any other. @param {Fix} fix @param {Stretch} [stretch] */
function bearingOn(fix, stretch) {
  if (fix.status !== "matched") return FIX_STATUSES[fix.status].toLowerCase();
  if (!stretch || stretch.evidence === "gap") return "";
  if (fix.time < stretch.start || fix.time > stretch.end) return "not on this stretch";
  return isMeasured(stretch) && fix.offset_m !== null && `${distance(fix.offset_m)} from this road`;
}

/** @param {Moment} moment */
function nearestFix({ fix, time, stretch }) {
  if (!fix) return "None near this time";
  const apartMs = Math.abs(fix.time - time);
  return listed(
    apartMs < 1000 ? "At this time" : `${duration(apartMs)} ${fix.time < time ? "earlier" : "later"}`,
    bearingOn(fix, stretch),
  );
}

/** @param {RoadEvent} event @returns {Child[][]} */
function ofEvent(event) {
  const chance = eventConfidence(event);
  return [
    ["Evidence", basisTerm(event.evidence)],
    [term("confidence", "Confidence"), chance !== null && confidence(chance)],
    ["Extent", eventFacts(event)],
    ["Until", event.end > event.start && exactClock(event.end)],
  ];
}

/** Pairs of a label and what is known. @param {Moment} moment @param {RoadEvent} [event] @returns {Child[][]} */
export function factsOf(moment, event) {
  const { stretch, stop, view } = moment;
  const isOnRoad = stretch && stretch.road_class !== "unmatched";
  const subject = event ?? stop;
  /** @type {Child[][]} */
  const verdict = subject
    ? ofEvent(subject)
    : [
        ["Evidence", stretch && basisTerm(basisOf(stretch))],
        [
          term("confidence", "This road"),
          isOnRoad && stretch.confidence !== null && confidence(stretch.confidence),
        ],
        ["Motorway or not", stretch && isMeasured(stretch) && motorwayOrNot(stretch)],
      ];
  return [
    ...verdict,
    [
      "Road",
      isOnRoad &&
        listed(
          ROAD_CLASSES[stretch.road_class],
          stretch.toll ? "toll" : "no toll on the map",
          stretch.tunnel && "tunnel",
        ),
    ],
    ["Speed limit", isOnRoad && speedLimit(stretch)],
    [term("region", "Region"), stretch?.region],
    [term("fix", "Nearest fix"), nearestFix(moment)],
    [
      term("scene", "The camera saw"),
      view?.scene &&
        listed(spelt(view.scene), CAMERA_TROUBLES[stretch?.camera ?? ""] && `ignored as ${stretch?.camera}`),
    ],
    [term("runner_up", "Runner-up"), stretch?.runnerUp.length && "Another road, drawn on the map"],
    [term("provisional", "Provisional"), stretch && !stretch.final && "May still change"],
  ];
}
