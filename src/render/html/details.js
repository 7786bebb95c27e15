// What is known of one slice: its times, stack and wakeups, and why it took so long.
"use strict";

const MOST_WOKEN = 8;
const MOST_PLACES = 5;

/**
 * @param {string} title
 * @param {number} number of its innermost frame
 */
function stackView(title, number) {
	const lines = [];

	for (let at = number; at >= 0; at = data.timeline.frames[at][2]) {
		const [name, kind] = data.timeline.frames[at];

		lines.push(el(kind === USER ? "li" : "li.dim", names[name]));
	}
	return number !== -1 && el("div.stack", el("h3", title),
		number === LEFT_OUT ? el("footer", "It is left out for size.") : el("ol", ...lines));
}

/** @typedef {[string, ...Child[]]} Fact */

/**
 * @param {Spot} spot
 * @returns {Fact[]}
 */
function wakeupFacts(spot) {
	const wakeup = wakeupOf(spot), sleeps = sleepsEndedIn(spot);
	const woken = sleeps.slice(0, MOST_WOKEN).flatMap(({lane, index, time}) => {
		const {to} = /** @type {Wakeup} */ (wakeupEnding(lane, index));

		return [link(groupOf(lane).title, () => revealing(to, [time, to.start])), " "];
	});
	/** @type {Fact[]} */
	const facts = !woken.length ? [] : [["Woke", ...woken,
		sleeps.length > MOST_WOKEN && `and ${showCount(sleeps.length - MOST_WOKEN)} more`]];

	if (!wakeup)
		return facts;
	const {waker, from, time, to} = wakeup;
	const hasRun = to.lane && to.lane.state(to.index) === RUNNING;

	return [["Woken by", from ? link(waker, () => revealing(from, [time])) : waker,
		` at ${showTime(time)}`, !!hasRun && to.start > time &&
		`, and ran ${showDuration(to.start - time)} later`], ...facts];
}

/**
 * What the thread of a call, a mark or a wait did meanwhile.
 * @param {Lane} states
 * @param {Spot} spot
 * @returns {Fact[]}
 */
function meanwhileFacts(states, spot) {
	const {running, runnable, asleep, summed} = timesOf(states, {from: spot.start, to: spot.end});
	const sleeps = sleepsIn(spot);
	const parts = Object.entries({running, "waiting for a CPU": runnable, asleep})
		.filter(([, ns]) => ns >= 1).map(([what, ns]) => `${showDuration(ns)} ${what}`);

	return [["Meanwhile", parts.length > 0 && (summed ? "about " : "") + parts.join(", ")],
		...sleeps.slice(0, MOST_PLACES).map((sleep, i) => {
			const {place, waker} = states.remarks(sleep.index);

			return /** @type {Fact} */ ([i ? "" : "Longest sleeps",
				link(showDuration(sleep.end - sleep.start), () => revealing(sleep, [sleep.end])),
				place && ` in ${place}`, waker && `, woken by ${waker}`]);
		})];
}

/**
 * The command that explains it, if one can.
 * @param {Lane} lane
 * @param {Spot} spot
 */
function whyCommand(lane, spot) {
	const state = stateOf(spot), {pid} = groupOf(state && state.lane || lane);
	const {kind} = lane.track, span = spanOfTrack(lane.track);

	if (spot.start === spot.end || !groups.some(statesOf))
		return false;
	if (span)
		return command("why", span, data.file, ...optionsOf(...INPUT_OPTIONS),
			"--at", showTime(spot.start, 9),
			...pid ? ["--pid", pid] : kind === "interrupts" ? ["--cpu", lane.track.cpu] : []);
	return pid > 0 && command("why", "thread", data.file, ...optionsOf(...INPUT_OPTIONS),
		"--pid", pid, "--from", showTime(spot.start, 9), "--to", showTime(spot.end, 9));
}

/**
 * @param {Lane} lane
 * @param {Spot} spot
 * @returns {Fact[]}
 */
function factsOf(lane, spot) {
	const {kind, lacksDetails} = lane.track, {index, start, end} = spot;
	const {place, pid, details, isLeftOut} = lane.remarks(index), group = groupOf(lane);
	const thread = kind === "cpu" ? threadAt(pid, start) : group.task >= 0 && group;
	const states = kind !== "state" && end > start && statesOf(group);

	if (kind === "counter" || (index >= 0 && lane.segments[index][3] > 1))
		return lane.describe(index).slice(2).map(line => ["", line]);
	return [
		["Thread", !!thread && link(thread.title, () => selecting(thread))],
		["Track", group.task < 0 && group.title],
		[lane.state(index) === RUNNING ? "On" : "In", place],
		...details.map(detail => /** @type {Fact} */ ([detail[0].toUpperCase() +
			detail.slice(1, detail.indexOf(":")), detail.slice(detail.indexOf(":") + 2)])),
		...wakeupFacts(spot),
		...states ? meanwhileFacts(states, spot) : [],
		["Explain it", whyCommand(lane, spot)],
		["Left out", (isLeftOut || !!lacksDetails && !/^(cpu|state|samples)$/.test(kind)) &&
			"This page has no room for its details. A page of a shorter time has."],
	];
}

/** @param {Spot} spot */
function slicePanel(spot) {
	const {lane, index, start, end} = spot, state = stateOf(spot) || spot;
	const wakeup = wakeupOf(spot), explained = caseAt(spot);
	/** @type {Fact[]} */
	const facts = [["Start", showTime(start, end - start < 1000 ? 9 : 6)],
		["Duration", end > start && showDuration(end - start)],
		["Why", !!explained && explained.causes.title], ...lane ? factsOf(lane, spot) : []];
	const title = lane && index >= 0 ? lane.describe(index)[0]
		: end > start ? "A span that has no slice of its own" : "A moment";

	return el("div.page.slice", card(title,
		el("span.toolbar", end > start && link("Select its time", () => selectingSpot(spot)),
			link("Zoom to it", {view: viewAround(start, end)}),
			link("Close", {row: lane ? lane.place : null, span: null})),
		el("div.columns", el("table.facts", ...facts.filter(fact => fact.slice(1).some(Boolean))
			.map(([what, ...value]) => el("tr", el("td.dim", what), el("td", ...value)))),
		!!state.lane && stackView("Stack", state.lane.remarks(state.index).stack),
		!!wakeup && stackView("The waker's stack", wakeup.wakerStack))),
	!!explained && new TableView({...explained.causes, title: "Where its time went"}).node);
}

/**
 * @param {Spot} spot
 * @returns {Changes}
 */
function selectingSpot(spot) {
	const {lane} = stateOf(spot) || spot, task = lane ? groupOf(lane).task : -1;

	return {range: [spot.start, spot.end], threads: task < 0 ? null : [task],
		row: spot.lane ? spot.lane.place : null, span: null};
}
