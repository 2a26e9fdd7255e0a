// One vehicle: where it is now, and one of its days.

/** @import { Place, Screen } from "../../types.js" */
/** @import { Choice } from "./choice.js" */
/** @import { Choose } from "./lists.js" */
/** @import { VehicleDay } from "./load.js" */
import { markersOf } from "../../map/markers.js";
import { nearestOn, placesOf } from "../../model/geometry.js";
import { contactOf } from "../../model/health.js";
import { dayOf, periodOf } from "../../model/time.js";
import { createTimeline } from "../../timeline/timeline.js";
import { amend, link, parameter, timeParameter } from "../../ui/address.js";
import { h, render } from "../../ui/dom.js";
import { button, copyButton, empty, facts, notice, pager, pending, tag } from "../../ui/parts.js";
import { Remote } from "../../ui/remote.js";
import { date, dateAndClock, spelt } from "../../words/amounts.js";
import { besideMap } from "../frame.js";
import { factsOf, headline } from "./answer.js";
import { choiceOf } from "./choice.js";
import { dayChooser, outdatedNotice, presentState } from "./head.js";
import { eventRow, itinerary, legRow, otherDays, totals } from "./lists.js";
import { chosenDay, dayLoader } from "./load.js";
import { classChooser, dataTools } from "./manage.js";
import { BLANK, placesOn, routeMap } from "./picture.js";

const FOLLOWING_ZOOM = 15;

/** Another day's route must not answer for the chosen one while that loads. @param {VehicleDay} loaded */
const isChosen = ({ trips, vehicle, day }) => chosenDay(trips, vehicle) === day;

/** @type {Screen} */
export function vehicleScreen(main, source, signal) {
  const name = parameter("name");
  const { server } = source;
  const answer = h("div.answer", { "aria-live": "polite" });
  const timeline = createTimeline((time) => chooseTime(time), signal);
  const { head, list, canvas, legend } = besideMap(main, timeline.element, answer);
  const map = routeMap(canvas, legend, source, signal);
  const remote = new Remote(dayLoader(source, name), show, signal);
  const [legPages, eventPages] = [pager(show), pager(show, 20)];

  /** @type {Choice | undefined} */
  let choice;
  /** Unset until the vehicle is known. One that is reporting is followed, unless the address names a time. @type {boolean | undefined} */
  let isFollowing;
  /** What the map was last fitted to. */
  let framed = { scope: "", moment: "" };
  let isRowChosen = false;
  /** The last time that was chosen on this screen, or answered for a link. */
  let seenTime = "";

  /** @param {Parameters<Choose>[0]} query */
  function change(query) {
    isFollowing = false;
    seenTime = query.at ?? "";
    amend({ day: remote.value?.day, at: "", event: "", ...query });
  }

  /** @param {number} time */
  function chooseTime(time) {
    const { period } = choice ?? {};
    const { from, to } = periodOf(remote.value?.day ?? dayOf(time));
    const isInScope = period && period.from <= time && time <= period.to;
    change({ at: timeParameter(Math.max(from, Math.min(time, to - 1))), ...(!isInScope && { trip: "" }) });
  }

  /** @type {Choose} */
  function chooseRow(query) {
    isRowChosen = true;
    change(query);
    if (query.at) canvas.scrollIntoView({ block: "nearest" }); // on a phone the map is above the rows
  }

  function toggleFollowing() {
    isFollowing = !isFollowing;
    framed = { scope: "", moment: "" };
    if (isFollowing) amend({ day: "", trip: "", at: "", event: "" });
    else show();
  }

  map.onSteering(() => {
    if (!isFollowing) return;
    isFollowing = false;
    setTimeout(show);
  });
  map.onPointing("click", (at, reach) => {
    const near = (choice?.route.stretches ?? []).map((stretch) => ({
      stretch,
      ...nearestOn(at, stretch.line),
    }));
    const [best] = near.filter(({ distance }) => distance < reach).sort((a, b) => a.distance - b.distance);
    if (best)
      chooseTime(
        Math.floor(
          best.stretch.start + Math.min(best.share, 0.999) * (best.stretch.end - best.stretch.start),
        ),
      );
  });

  /** Moves the map when the choice has changed, and otherwise only to follow. @param {VehicleDay} loaded @param {Choice} chosen */
  function frame({ vehicle, day }, { route, trip, moment, highlighted, period }) {
    const now = {
      scope: `${day} ${trip?.trip} ${Boolean(period)}`,
      moment: parameter("at") + parameter("event"),
    };
    const position = vehicle.latest?.at;
    /** @type {Place[]} */
    const here = moment?.at ? [moment.at] : [];
    if (isFollowing && position) {
      if (framed.scope) map.keepInSight(position);
      else map.fit([position], FOLLOWING_ZOOM);
    } else if (moment && (isRowChosen || !framed.scope) && highlighted.length + here.length) {
      map.fit([...placesOn(highlighted), ...here]);
    } else if (now.scope !== framed.scope && !(moment && framed.scope.startsWith(day))) {
      const places = [
        ...route.stretches.flatMap(({ line }) => line),
        ...(route.stretches.length ? [] : placesOf(route.fixes)),
      ];
      const isLatest = !parameter("day") && !trip;
      map.fit(
        position && (isLatest || !places.length) ? [...places, position] : places,
        places.length ? 17 : FOLLOWING_ZOOM,
      );
    } else if (now.moment !== framed.moment && moment?.at) {
      map.keepInSight(moment.at);
    }
    [framed, isRowChosen] = [now, false];
  }

  /** @param {VehicleDay} loaded @param {Choice} chosen */
  function showLists(loaded, chosen) {
    const { vehicle, day, drives } = loaded;
    const { legs, trip, route, notices } = chosen;
    legPages.reach(chosen.leg ? legs.indexOf(chosen.leg) : 0);
    render(
      list,
      notices.map((text) => text && notice(text)),
      outdatedNotice(loaded),
      remote.error && notice(`This may be out of date. ${remote.error}`),
      vehicle.cut &&
        notice(
          `To stay small, this report stops drawing the vehicle at ${dateAndClock(vehicle.cut)}. Its Mileage and the CSV files cover everything.`,
        ),
      drives.length > 0
        ? [
            h(
              "h2",
              trip ? "This trip" : `All of ${date(day)}`,
              trip && button("Show the whole day", () => change({ trip: "" }), { class: "link" }),
            ),
            totals(legs),
            otherDays(loaded, chosen),
            h("h2", "Trips and stops"),
            h("div.drives", itinerary(loaded, chosen, chooseRow)),
          ]
        : empty(
            `No trips on ${date(day)}`,
            server &&
              !loaded.trips.length &&
              "A route appears once it has settled, about two minutes after the vehicle sets off.",
          ),
      route.events.length > 0 && [
        h("h2", { "data-key": "events" }, "Events"),
        h(
          "div.events",
          { "data-key": "events" },
          eventPages.first(route.events).map((event) => eventRow(event, loaded, chosen, chooseRow)),
          eventPages.more(route.events),
        ),
      ],
      legs.length > 0 && [
        h("h2", { "data-key": "legs" }, "Roads"),
        h(
          "div.legs",
          { "data-key": "legs" },
          legPages.first(legs).map((leg) => legRow(leg, chosen, chooseRow)),
          legPages.more(legs),
        ),
      ],
      server && h("div", { "data-key": "data" }, dataTools(server, name)),
    );
  }

  /** @param {Choice} chosen */
  function showAnswer({ moment, event, period }) {
    if (!moment)
      return render(
        answer,
        period && h("p.muted", "Choose a moment on the timeline or the map to see what is known of it."),
      );
    const query = { name, at: timeParameter(moment.time), event: event?.id };
    render(
      answer,
      h(
        "div.tools.wrapping",
        h("h2.grow", headline(moment, event), h("small", dateAndClock(moment.time))),
        copyButton("Copy link", location.href),
        h("a.button", { href: link("sheet", query) }, "Printable sheet"),
      ),
      facts(factsOf(moment, event)),
    );
    // A link is opened for its answer, which on a phone lies below the fold.
    if (seenTime !== parameter("at")) answer.scrollIntoView({ block: "nearest" });
    seenTime = parameter("at");
  }

  function show() {
    const loaded = remote.value;
    const now = server?.now() ?? 0;
    const vehicle = loaded?.vehicle;
    if (vehicle) isFollowing ??= Boolean(server) && contactOf(vehicle, now) === "reporting";
    if (["day", "trip", "at"].some(parameter)) isFollowing = false;
    render(
      head,
      h(
        "div.tools",
        h("h1.grow", h("bdi", name)),
        vehicle?.class && (server ? classChooser(server, vehicle, remote.reload) : tag(spelt(vehicle.class))),
      ),
      vehicle &&
        server &&
        presentState(vehicle, now, button(isFollowing ? "Stop following" : "Follow", toggleFollowing)),
      loaded &&
        h(
          "div",
          { "data-key": "day" },
          dayChooser({ ...loaded, day: chosenDay(loaded.trips, loaded.vehicle) }),
        ),
    );
    choice = loaded && isChosen(loaded) ? choiceOf(loaded) : undefined;
    timeline.show(choice?.route ?? BLANK.route, choice?.period ?? null, choice?.moment?.time ?? null);
    if (!loaded || !choice) {
      map.show(BLANK);
      render(answer);
      return render(
        list,
        loaded === null
          ? empty("No such vehicle", "It may have been erased, or its data has expired.")
          : pending(remote),
      );
    }
    showLists(loaded, choice);
    showAnswer(choice);
    const isLatestDay = loaded.day >= (loaded.days.at(-1) ?? "");
    map.show({ ...choice, markers: isLatestDay ? markersOf([loaded.vehicle], now) : [] });
    frame(loaded, choice);
  }

  show();
  if (server) remote.keepFresh();
  else remote.reload();
  return () => {
    if (!remote.value || !isChosen(remote.value)) remote.reload();
    show();
  };
}
