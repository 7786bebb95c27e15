// The range and the threads that the reader has selected, and the tables of what lies in them.
"use strict";

const SELECTION_KEYS = ["range", "threads"];

/** @typedef {ReturnType<typeof chosenSelection>} Selected */

function chosenSelection() {
	const [from, to] = askedNumbers("range"), tasks = new Set(askedNumbers("threads"));
	const threads = groups.filter(({task}) => task >= 0 && tasks.has(task)), hasRange = from < to;

	return {from: hasRange ? from : FIRST_TIME, to: hasRange ? to : LAST_TIME, hasRange, threads,
		isSet: hasRange || threads.length > 0};
}

/**
 * The `ktr report` of a selection. What that leaves open stays as the export had it.
 * @param {Selected} selection
 * @param {...string} view
 */
function reportCommand({hasRange, from, to, threads}, ...view) {
	const exactly = (/** @type {number} */ ns) =>
		showTime(ns, (data.originRest + ns) % 1000 ? 9 : 6);
	const replaced = [...hasRange ? ["from", "to"] : [],
		...threads.length ? ["pid", "tgid", "comm"] : []];

	return command("report", data.file, ...view,
		...optionsOf(...INPUT_OPTIONS, "min", "depth", "root", "by", "self",
			...SELECTING_OPTIONS.filter(name => !replaced.includes(name))),
		...hasRange ? ["--from", exactly(from), "--to", exactly(to)] : [],
		...threads.length ? ["--pid", threads.map(({pid}) => pid).join(",")] : []);
}

/**
 * @param {Group} thread
 * @returns {Changes}
 */
function selecting(thread) {
	return {...opening(thread), threads: [thread.task], row: lanesOf(thread.tracks[0])[0].place,
		span: null};
}

/** Below every tab, since the selection goes with the reader. */
function selectionBar() {
	const chip = (/** @type {string} */ text, /** @type {string} */ key) => {
		const remove = button(".remove." + key, "×", () => go({[key]: null}));

		remove.setAttribute("aria-label", `Clear the selected ${key}`);
		return el("span.chip", el("span", text), remove);
	};

	return region("div.selection", SELECTION_KEYS, () => {
		const {from, to, hasRange, threads, isSet} = chosenSelection();

		return !isSet ? [] : [el("span.dim", "Selected"),
			hasRange && chip(`${showDuration(to - from)}, ${showTime(from)} to ${showTime(to)}`,
				"range"),
			threads.length > 0 && chip(threads.length > 3 ? counted(threads.length, "thread")
				: threads.map(({title}) => title).join(", "), "threads")];
	});
}

/**
 * `ns` is how much of the segment lies in the range, and `share` what part of it that is.
 * @param {Lane} lane
 * @param {{from: number, to: number}} range
 * @param {(index: number, ns: number, share: number) => void} each
 */
function eachWithin(lane, {from, to}, each) {
	for (let i = lane.find(from); lane.starts[i] <= to; i++) {
		const length = lane.segments[i][1];
		const ns = Math.min(to, lane.end(i)) - Math.max(from, lane.starts[i]);

		if (ns || !length)
			each(i, ns, length ? ns / length : 1);
	}
}

/**
 * @param {Lane} states
 * @param {{from: number, to: number}} range
 */
function timesOf(states, range) {
	const times = {running: 0, runnable: 0, asleep: 0, summed: 0};

	eachWithin(states, range, (index, ns) => {
		const [runs, waits] = states.shares(states.segments[index]);

		times.running += ns * runs / 1000;
		times.runnable += ns * waits / 1000;
		times.asleep += ns * Math.max(0, 1000 - runs - waits) / 1000;
		times.summed += states.segments[index][3] > 1 ? ns : 0;
	});
	return times;
}

/**
 * @param {string} name
 * @param {string} title
 * @param {string[]} columns each "name type TITLE"; the first duration sorts
 * @param {Cell[][]} rows
 * @returns {Table}
 */
function tableOf(name, title, columns, rows) {
	const parts = columns.map(column => column.split(" "));
	const by = parts.findIndex(([, type]) => type === "duration");

	return {name, title, rowCount: rows.length,
		rows: rows.sort((a, b) => Number(b[by]) - Number(a[by])),
		columns: parts.map(([key, type, ...words], i) =>
			({name: key, type, title: words.join(" "), hidden: !words.length, sorts: i === by}))};
}

/**
 * @param {Selected} selection
 * @param {string} what
 */
function summedNote(selection, what) {
	return el("footer", `Short slices are summed up here, so ${what}. This gives exact figures:`,
		reportCommand(selection, "--summary"));
}

/** @param {Selected} selection */
function groupsIn({threads}) {
	return threads.length ? threads : groups;
}

/** @param {Selected} selection */
function omittedNote({threads}) {
	return !threads.length && data.timeline.omitted > 0 && el("footer",
		`This lacks the ${counted(data.timeline.omitted, "track")} that the page has no room for.`);
}

/** @param {Selected} selection */
function threadsView(selection) {
	const rows = [];
	let summed = 0;

	for (const group of groupsIn(selection)) {
		const states = statesOf(group), times = states && timesOf(states, selection);

		if (times && times.running + times.runnable + times.asleep) {
			rows.push([group.pid, group.tracks[0].name,
				times.running, times.runnable, times.asleep]);
			summed += times.summed;
		}
	}
	return [new TableView(tableOf("threads", "Where the threads' time went in the selection",
		["pid integer PID", "comm text COMM", "run_ns duration RUNNING",
			"runqueue_ns duration WAITING FOR A CPU", "blocked_ns duration ASLEEP"], rows)).node,
	summed > 0 && summedNote(selection, "these times are estimates"), omittedNote(selection)];
}

/**
 * A call within another of its name adds nothing to the total.
 * @param {Track} track
 * @param {Selected} selection
 * @param {Map<string, {track: string, name: string, count: number, total: number,
 *	longest?: Spot}>} sums
 */
function sumSlices(track, selection, sums) {
	const lanes = lanesOf(track), nests = track.kind === "calls" || track.kind === "marks";
	const title = track.kind === "async" ? groupOf(lanes[0]).title : track.kind;
	/** @type {Map<number, Set<Lane>>} */
	const lanesByName = new Map();

	for (const lane of lanes) {
		eachWithin(lane, selection, (index, ns, share) => {
			const [, length, name, count = 1] = lane.segments[index];
			const key = `${title} ${count > 1 ? -1 : name}`;
			const middle = lane.starts[index] + length / 2;
			const sum = sums.get(key) ||
				{track: title, name: count > 1 ? "[summed up]" : names[name], count: 0, total: 0};
			const seenIn = lanesByName.get(name) || new Set();

			sums.set(key, sum);
			if (count > 1) {
				sum.count += count * share;
				sum.total += nests && lane !== lanes[0] ? 0 : ns * lane.segments[index][4] / 1000;
				return;
			}
			sum.count++;
			if (!nests || ![...seenIn].some(outer =>
				outer !== lane && (outer.segments[outer.at(middle)] || [])[2] === name))
				sum.total += ns;
			lanesByName.set(name, seenIn.add(lane));
			if (!sum.longest || length > sum.longest.end - sum.longest.start)
				sum.longest = spotOf(lane, index);
		});
	}
}

/** @param {Selected} selection */
function slicesView(selection) {
	/** @type {Parameters<typeof sumSlices>[2]} */
	const sums = new Map();

	for (const group of groupsIn(selection))
		for (const track of group.tracks.filter(({kind}) => !/^(cpu|state|counter)$/.test(kind)))
			sumSlices(track, selection, sums);
	const all = [...sums.values()];
	const rows = all.map(({track, name, count, total, longest}, i) => [track, name, count,
		total || null, longest && longest.end - longest.start || null,
		longest ? longest.start : null, i]);
	const table = tableOf("slices", "Slices and events, by name", ["track text TRACK",
		"name text NAME", "count count COUNT", "total_ns duration WITHIN THE SELECTION",
		"max_ns duration LONGEST", "start_ns time AT", "number count"], rows);

	return [new TableView(table, {makeCell(row, column, text) {
		const {longest} = all[Number(row[row.length - 1])];

		return column.type === "time" && !!longest && link(text, () => revealing(longest));
	}}).node, all.some(({longest}) => !longest) && summedNote(selection, "the names lack those"),
	omittedNote(selection)];
}

/** Below the timeline. */
function selectionPanel() {
	const selection = chosenSelection();
	/** @type {Choice[]} */
	const views = [["threads", "Threads", () => threadsView(selection)],
		["slices", "Slices", () => slicesView(selection)]];

	if (data.profiles.length)
		views.unshift(["flame", "Flame graph", () => [weightsView(flameCard)]]);
	if (!groups.some(statesOf))
		views.splice(-2, 1);
	return switching("panel", views);
}
