// The tracks by CPU and thread, and the way from a time or a wakeup to its slice.
"use strict";

const OPEN_ROWS = 60;
const SHORTEST_VIEW = 50;
const FIRST_TIME = data.timeline.from;
const LAST_TIME = Math.max(data.timeline.to, FIRST_TIME + SHORTEST_VIEW);

/** @type {Object<string, string>} */
const TRACKS_OF_SPANS = {call: "calls", mark: "marks", syscall: "syscalls", lock: "locks",
	irq: "interrupts", io: "io", runqueue: "state", wakeup: "state", offcpu: "state"};

/**
 * `task` is -1 unless it is a thread.
 * @typedef {{number: number, title: string, task: number, pid: number, tracks: Track[],
 *	startsOpen: boolean}} Group
 *
 * A stretch of time on a row. `index` is its segment, or -1 if it has none of its own.
 * @typedef {{lane?: Lane, index: number, start: number, end: number}} Spot
 */

/** @param {Track} track */
function groupTitle({kind, name, cpu, pid, task}) {
	if (task >= 0)
		return pid ? `${name}-${pid}` : `idle, CPU ${cpu}`;
	if (kind === "io" || kind === "async")
		return kind === "io" ? `device ${name}` : name || `async marks of ${pid}`;
	return kind === "counter" ? name : `CPU ${cpu}`;
}

function groupsOf() {
	/** @type {Group[]} */
	const made = [];
	let rows = 0;

	for (const track of data.timeline.tracks) {
		const title = visible(groupTitle(track)), last = made[made.length - 1], {task} = track;

		if (last && last.title === title && last.task === task && track.kind !== "counter")
			last.tracks.push(track);
		else
			made.push({number: made.length, title, task, pid: task < 0 ? 0 : track.pid,
				tracks: [track], startsOpen: rows < OPEN_ROWS || task < 0});
		rows += task < 0 ? 0 : track.lanes.length;
	}
	return made;
}

const groups = groupsOf();
const groupsByTrack = new Map(groups.flatMap(group => group.tracks.map(track => [track, group])));

/** @param {Lane} lane */
function groupOf(lane) {
	return /** @type {Group} */ (groupsByTrack.get(lane.track));
}

/** @param {Group} group */
function statesOf(group) {
	return group.tracks[0].kind === "state" ? lanesOf(group.tracks[0])[0] : undefined;
}

/**
 * The thread that the page prints so, also under a name that it had earlier.
 * @param {string} wanted in lower case
 */
function threadNamed(wanted) {
	const pid = Number((/.-(\d+)$/.exec(wanted) || [])[1]);

	return groups.find(group => pid && group.pid === pid && (group.title.toLowerCase() === wanted ||
		names.some(name => name.toLowerCase() === wanted)));
}

/**
 * @param {number} pid which several may have had
 * @param {number} time
 */
function threadAt(pid, time) {
	const all = groups.filter(group => pid && group.pid === pid);

	return all.find(group => group.tracks.some(track => lanesOf(track)[0].at(time) >= 0)) || all[0];
}

/** Whether a group passes the filter of the tracks. */
function trackFilter() {
	const wanted = wantedIn("tracks"), named = threadNamed(wanted);

	return (/** @type {Group} */ group) =>
		group === named || group.title.toLowerCase().includes(wanted);
}

/** @param {Group} group */
function isOpen(group, toggled = askedNumbers("fold")) {
	return group.startsOpen !== toggled.includes(group.number);
}

/** @param {Group} group */
function toggling(group) {
	return {fold: withToggled(askedNumbers("fold"), group.number)};
}

/**
 * @param {Lane} lane
 * @param {number} index
 * @returns {Spot}
 */
function spotOf(lane, index) {
	return {lane, index, start: lane.starts[index], end: lane.end(index)};
}

/** The row that has the cursor. */
function chosenLane() {
	const [number, depth] = askedNumbers("row"), track = data.timeline.tracks[number];

	return track ? lanesOf(track)[depth] : undefined;
}

/** @returns {Spot | undefined} */
function chosenSpot() {
	const lane = chosenLane(), [, , index] = askedNumbers("row");
	const [start, end] = askedNumbers("span");

	if (lane && lane.segments[index])
		return spotOf(lane, index);
	return start <= end ? {lane, index: -1, start, end} : undefined;
}

/**
 * @param {Spot} spot
 * @returns {Changes}
 */
function choosing({lane, index, start, end}) {
	return {row: lane ? [...lane.place, ...index >= 0 ? [index] : []] : null,
		span: index < 0 ? [start, end] : null};
}

/**
 * The nearest view that lies within the trace.
 * @param {number} from
 * @param {number} to
 */
function viewOf(from, to) {
	const length = Math.min(Math.max(to - from, SHORTEST_VIEW), LAST_TIME - FIRST_TIME);
	const start = Math.max(FIRST_TIME, Math.min((from + to - length) / 2, LAST_TIME - length));

	return [start, start + length];
}

function chosenView() {
	const [from = FIRST_TIME, to = LAST_TIME] = askedNumbers("view");

	return viewOf(from, to);
}

/**
 * @param {number} start
 * @param {number} end
 */
function viewAround(start, end) {
	const margin = end > start ? Math.max((end - start) / 4, 200) : 50000;

	return viewOf(start - margin, end + margin);
}

/**
 * Goes to the timeline, where the group is not to be filtered out. It then scrolls to the cursor.
 * @param {Group} [group]
 * @returns {Changes}
 */
function opening(group) {
	return {...asked("tab") === "timeline" ? {} : {tab: "timeline", y: null},
		...group && !trackFilter()(group) ? {tracks: null} : {}};
}

/**
 * Chooses a spot and brings it into sight, whatever is filtered or folded.
 * @param {Spot} spot
 * @param {number[]} [moments] to show, at the present zoom if that can hold them
 * @returns {Changes}
 */
function revealing(spot, moments) {
	const [from, to] = chosenView(), group = spot.lane && groupOf(spot.lane);
	const [first, last] = moments ? [Math.min(...moments), Math.max(...moments)] : [0, 0];
	const half = Math.max(to - from, 1.5 * (last - first)) / 2;
	const view = !moments ? viewAround(spot.start, spot.end) : from <= first && last <= to
		? [from, to] : viewOf((first + last) / 2 - half, (first + last) / 2 + half);

	return {...opening(group), ...choosing(spot), view,
		...group && !isOpen(group) && spot.lane !== lanesOf(group.tracks[0])[0]
			? toggling(group) : {}};
}

/**
 * From 0 to 1, where 1 is the same stretch.
 * @param {{start: number, end: number}} a
 * @param {{start: number, end: number}} b
 */
function likeness(a, b) {
	return (Math.min(a.end, b.end) - Math.max(a.start, b.start) + 1) /
		(Math.max(a.end, b.end) - Math.min(a.start, b.start) + 1);
}

/**
 * The SPAN that its slices are, if they are of one.
 * @param {Track} track
 */
function spanOfTrack({kind, name}) {
	return kind === "async" ? name.replace(/^CPU \d+ /, "") : kind !== "state" &&
		Object.keys(TRACKS_OF_SPANS).find(one => TRACKS_OF_SPANS[one] === kind);
}

/**
 * @param {string} kind of span
 * @param {Track} track
 */
function isTrackOf(kind, track) {
	return TRACKS_OF_SPANS[kind] ? track.kind === TRACKS_OF_SPANS[kind]
		: track.kind === "async" && kind !== "" && spanOfTrack(track) === kind;
}

/** The ends of a call may have been moved a little, to make it nest. */
const SAME_STRETCH = 0.9;

/**
 * The slice of a span in a table. If it is summed up or has no track, the row that it belongs on.
 * @param {{start: number, end: number, kind?: string, pid?: ?number, cpu?: ?number}} span
 * @returns {Spot}
 */
function spotOfSpan({start, end, kind = "", pid, cpu}) {
	const fits = (/** @type {Track} */ track) => isTrackOf(kind, track);
	const isOwn = (/** @type {Track} */ track) => track.task >= 0
		? typeof pid !== "number" || track.pid === pid
		: track.kind !== "interrupts" || typeof cpu !== "number" || track.cpu === cpu;
	const thread = threadAt(pid || 0, start);
	let best = 0, spot = {lane: thread && lanesOf(thread.tracks[0])[0], index: -1, start, end};

	for (const track of data.timeline.tracks.filter(one => one.kind !== "counter" && isOwn(one))) {
		for (const lane of lanesOf(track)) {
			const index = lane.at((start + end) / 2);

			if (index < 0)
				continue;
			const found = spotOf(lane, index), isSummed = lane.segments[index][3] > 1;
			const alike = isSummed ? 0 : likeness(found, spot);
			const holds = isSummed && fits(track) && found.start <= start && end <= found.end;
			const score = holds ? 1.5 : alike < SAME_STRETCH ? 0 : alike + Number(fits(track));

			if (score > best && (fits(track) || track.pid === pid || !kind)) {
				best = score;
				spot = {lane, index: isSummed ? -1 : index, start, end};
			}
		}
	}
	return spot;
}

/**
 * The same stretch among the states of its thread, if it is a state or a turn on a CPU.
 * @param {Spot} spot
 */
function stateOf({lane, index, start, end}) {
	if (!lane || index < 0 || lane.segments[index][3] > 1 || !/^(cpu|state)$/.test(lane.track.kind))
		return undefined;
	const thread = lane.track.kind === "cpu" ? threadAt(lane.remarks(index).pid, start)
		: groupOf(lane);
	const states = thread && statesOf(thread);
	const at = states === lane ? index : states ? states.at((start + end) / 2) : -1;

	return states && at >= 0 && !(states.segments[at][3] > 1) ? spotOf(states, at) : undefined;
}

/**
 * `from` is what woke the thread at `time`, if the page has that, and `to` the run that followed.
 * @typedef {{waker: string, wakerStack: number, time: number, from?: Spot, to: Spot}} Wakeup
 */

/**
 * @param {Lane} lane of states
 * @param {number} index of a sleep
 * @returns {Wakeup | undefined}
 */
function wakeupEnding(lane, index) {
	const {waker, pid, wakerStack} = lane.remarks(index), time = lane.end(index);
	const thread = threadAt(pid, time);
	const sources = pid ? thread ? [lanesOf(thread.tracks[0])[0]] : []
		: data.timeline.tracks.filter(({kind}) => kind === "interrupts").flatMap(lanesOf)
			.filter(one => one.at(time) >= 0 && one.name(one.at(time)) === waker);
	const at = sources.length ? sources[0].at(time) : -1;
	let run = index;

	while (lane.starts[run + 1] === lane.end(run) && lane.state(run + 1) <= RUNNABLE &&
		lane.state(run) !== RUNNING)
		run++;
	return !waker ? undefined : {waker, wakerStack, time, to: spotOf(lane, run),
		from: sources[0] && (at < 0 || sources[0].segments[at][3] > 1
			? {lane: sources[0], index: -1, start: time, end: time} : spotOf(sources[0], at))};
}

/**
 * The sleeps of a slice's thread during it, the longest first.
 * @param {Spot} spot
 */
function sleepsIn({lane, start: from, end: to}) {
	const states = lane && statesOf(groupOf(lane));
	/** @type {Spot[]} */
	const sleeps = [];

	if (states)
		eachWithin(states, {from, to}, index =>
			[ASLEEP, UNINTERRUPTIBLE].includes(states.state(index)) &&
			sleeps.push(spotOf(states, index)));
	return sleeps.sort((a, b) => (b.end - b.start) - (a.end - a.start));
}

/**
 * The wakeup that ended a sleep, or that led to a wait for a CPU or to a run. Of a system call or a
 * wait for a lock, that of its longest sleep.
 * @param {Spot} spot
 */
function wakeupOf(spot) {
	const isWait = spot.lane && /^(locks|syscalls)$/.test(spot.lane.track.kind) &&
		spot.index >= 0 && !(spot.lane.segments[spot.index][3] > 1);
	const {lane, index: chosen = -1} = (isWait ? sleepsIn(spot)[0] : stateOf(spot)) || {};
	let index = chosen;

	for (const state of [RUNNING, RUNNABLE])
		if (lane && index > 0 && lane.state(index) === state &&
			lane.end(index - 1) === lane.starts[index])
			index--;
	return lane && wakeupEnding(lane, index);
}

/**
 * The sleeps that a thread ended within one of its slices, in order of time.
 * @param {Spot} spot
 */
function sleepsEndedIn(spot) {
	const {lane} = stateOf(spot) || spot, pid = lane ? groupOf(lane).pid : 0, sleeps = [];

	for (const states of pid ? groups.map(statesOf) : [])
		for (let i = states ? states.find(spot.start) : 0;
			states && i < states.starts.length && states.end(i) <= spot.end; i++)
			if (states.remarks(i).pid === pid)
				sleeps.push({lane: states, index: i, time: states.end(i)});
	return sleeps.sort((a, b) => a.time - b.time);
}
