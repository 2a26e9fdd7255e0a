// The figures and rows of a vehicle's day. All distances come from its legs, so the rows add up to the totals.

/** @import { Basis, RoadEvent } from "../../types.js" */
/** @import { Drive, Leg } from "../../model/day.js" */
/** @import { Choice } from "./choice.js" */
/** @import { VehicleDay } from "./load.js" */
import { basisTerm, sample, sampleOf } from "../../map/legend.js";
import { hundredthsOf } from "../../model/day.js";
import { basisOf, isInDoubt, isMeasured } from "../../model/route.js";
import { addDays, clock, exactClock, overlaps, periodOf } from "../../model/time.js";
import { link, timeParameter } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { figure, tag, term } from "../../ui/parts.js";
import { booked, duration, listed } from "../../words/amounts.js";
import { eventFacts, eventVerdict } from "../../words/events.js";
import { BASES, ROAD_CLASSES, roadName, severalNames, sureness } from "../../words/roads.js";
import { headline } from "./answer.js";

/** @typedef {(query: {trip?: number | string, at?: string, event?: string}) => void} Choose */

/** @param {Leg[]} legs @param {(leg: Leg) => unknown} test */
const share = (legs, test) => hundredthsOf(legs.filter(test));

/** @param {Leg[]} legs */
export function totals(legs) {
  const guessedToll = share(legs, (leg) => leg.toll && !isMeasured(leg));
  /** @param {Basis} basis */
  function part(basis) {
    const hundredths = share(legs, (leg) => basisOf(leg) === basis);
    return hundredths > 0 && figure(basisTerm(basis), booked(hundredths));
  }
  return [
    h(
      "dl.figures",
      figure("Distance", booked(hundredthsOf(legs))),
      figure("Motorway", booked(share(legs, (leg) => leg.road_class === "motorway"))),
      figure(term("toll", "Toll"), [
        booked(share(legs, (leg) => leg.toll)),
        guessedToll > 0 && h("small", `${booked(guessedToll)} of it inferred`),
      ]),
    ),
    h("dl.parts", /** @type {Basis[]} */ (Object.keys(BASES)).map(part)),
  ];
}

/** @param {string} key @param {boolean} isChosen @param {() => void} onclick @param {import("../../ui/dom.js").Children} children */
const row = (key, isChosen, onclick, ...children) =>
  h("button.row", { "data-key": key, "aria-current": isChosen, onclick }, children);

/** The day's trips, and what lies between them. @param {VehicleDay} loaded @param {Choice} choice @param {Choose} choose */
export function itinerary({ drives, route }, choice, choose) {
  /** @param {Drive} drive */
  function driveRow({ trip, isGap, start, end, legs }) {
    const isChosen = !isGap && trip === choice.trip?.trip;
    const [toll, guessed] = [share(legs, (leg) => leg.toll), share(legs, (leg) => !isMeasured(leg))];
    return row(
      `drive ${start} ${isGap}`,
      isChosen,
      () =>
        choose(
          isGap
            ? { trip: "", at: timeParameter(Math.round((start + end) / 2)) }
            : { trip: isChosen ? "" : trip },
        ),
      sample(isGap ? "off" : "ink", isGap ? "gap" : "gps"),
      h("b", `${isGap ? "Gap" : "Trip"} ${clock(start)} to ${clock(end)}`),
      h("span.aside.amount", booked(hundredthsOf(legs))),
      h(
        "span.below",
        h(
          "span",
          isGap
            ? "Moved with no fixes; a straight line"
            : listed(duration(end - start), guessed && `${booked(guessed)} not measured on a road`),
        ),
        toll > 0 && tag(`${booked(toll)} toll`, "toll"),
      ),
    );
  }
  /** @param {Drive} before @param {Drive} after */
  function pause(before, after) {
    const between = { from: before.end, to: after.start };
    if (between.to - between.from < 60_000) return null;
    const stop = route.events.find((event) => event.kind === "stop" && overlaps(event, between));
    const place = stop?.name ? ` at ${severalNames(stop.name)}` : "";
    return h(
      "p.pause",
      `${stop ? "Stopped" : "No driving recorded"} for ${duration(between.to - between.from)}${place}`,
    );
  }
  return drives.map((drive, k) => [k > 0 && pause(drives[k - 1], drive), driveRow(drive)]);
}

/** Says so if the chosen trip crosses midnight. @param {VehicleDay} loaded @param {Choice} choice */
export function otherDays({ vehicle, day }, { trip }) {
  const { from, to } = periodOf(day);
  /** @param {number} step @param {string} text */
  const part = (step, text) =>
    h(
      "p.muted",
      "These figures are this day's part of the trip. ",
      h(
        "a",
        { href: link("vehicle", { name: vehicle.vehicle, trip: trip?.trip, day: addDays(day, step) }) },
        text,
      ),
    );
  return (
    trip && [
      trip.start < from && part(-1, "It began the day before."),
      trip.end > to && part(1, "It goes on the next day."),
    ]
  );
}

/** @param {Leg} leg @param {Choice} choice @param {Choose} choose */
export function legRow(leg, choice, choose) {
  const basis = basisOf(leg);
  const chance = isMeasured(leg) && leg.confidence !== null && sureness(leg.confidence);
  // The moment that shows most: on the stretch with a runner-up, if there is one.
  const { start, end } = leg.stretches.find(({ runnerUp }) => runnerUp.length) ?? leg;
  const middle = Math.floor((Math.max(start, leg.start) + Math.min(end, leg.end)) / 2);
  return row(
    `leg ${leg.start} ${leg.way_id}`,
    leg === choice.leg && !choice.event,
    () => choose({ at: timeParameter(middle) }),
    sampleOf(leg),
    h("b", roadName(leg)),
    h("span.aside.amount", leg.hundredths ? booked(leg.hundredths) : `< ${booked(1)}`),
    h(
      "span.below",
      h(
        "span",
        listed(
          exactClock(leg.start),
          leg.road_class !== "unmatched" && (leg.name || leg.ref) && ROAD_CLASSES[leg.road_class],
          leg.region,
          !isInDoubt(leg) && chance,
        ),
      ),
      isInDoubt(leg) && tag(chance, "warning"),
      basis !== "gps" && tag(BASES[basis], basis === "camera" ? "camera" : "plain"),
      leg.toll && tag("Toll", "toll"),
      leg.stretches.some(({ runnerUp }) => runnerUp.length) && tag("Runner-up"),
      !leg.final && tag("Provisional"),
    ),
  );
}

/** @param {RoadEvent} event @param {VehicleDay} loaded @param {Choice} choice @param {Choose} choose */
export function eventRow(event, { day }, choice, choose) {
  const start = Math.max(event.start, periodOf(day).from);
  return row(
    event.id,
    event === choice.event,
    () => choose({ at: timeParameter(start), event: event.id }),
    sample(event.evidence),
    h("b", headline({ time: start, at: null }, event)),
    h("span.aside", start > event.start ? "from before" : exactClock(start)),
    h("span.below", h("span", listed(eventFacts(event), eventVerdict(event)))),
  );
}
