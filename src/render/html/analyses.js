// The tab of an analysis: the spans of the selection, and its own tables of the whole trace.
"use strict";

const LONGEST_SPANS = 10;

/**
 * The kinds of span that each analysis is about. Its times are those of the first.
 * @type {Map<string, string[]>}
 */
const SPANS_OF_SECTIONS = new Map(Object.entries({functions: ["call"], sched: ["runqueue"],
	locks: ["lock"], syscalls: ["syscall"], offcpu: ["offcpu"], irq: ["irq"], io: ["io"],
	workqueues: ["work", "work_delay"], timers: ["timer_run", "timer_late"], power: ["idle"],
	reclaim: ["reclaim", "compaction"], files: ["file"], net: ["connect", "accept"]}));

/** @param {Section} section */
function spansOfSection({name, argument}) {
	return name === "hist" ? [argument] : SPANS_OF_SECTIONS.get(name) || [];
}

/**
 * The wait of this kind that starts with a state, if the run that ends it is there.
 * @param {string} kind
 * @param {Lane} lane
 * @param {number} index
 * @returns {Spot | false}
 */
function waitFrom(kind, lane, index) {
	const goesOn = (/** @type {number} */ i) => i >= 0 && lane.end(i) === lane.starts[i + 1];
	const state = lane.state(index);
	const starts = kind === "offcpu"
		? state !== RUNNING && goesOn(index - 1) && lane.state(index - 1) === RUNNING
		: state === RUNNABLE && (kind === "runqueue" || lane.name(index) === "Runnable");
	const last = index + Number(state !== RUNNABLE && goesOn(index) &&
		lane.state(index + 1) === RUNNABLE);

	return starts && goesOn(last) && lane.state(last + 1) === RUNNING &&
		{...spotOf(lane, index), end: lane.end(last)};
}

/**
 * As `ktr report` selects them: those that start in the range, whole. `isPartial` says that the
 * page has summed up some, or cut them at an end of the export.
 * @param {string} kind
 * @param {Track[]} tracks
 * @param {Selected} selection
 */
function spansWithin(kind, tracks, selection) {
	const {from, to} = data.timeline, spots = [];
	let isPartial = false;

	for (const lane of tracks.flatMap(lanesOf)) {
		for (let i = lane.find(selection.from); lane.starts[i] <= selection.to; i++) {
			const spot = lane.track.kind === "state" ? waitFrom(kind, lane, i) : spotOf(lane, i);

			if (lane.segments[i][3] > 1)
				isPartial = true;
			else if (!spot || spot.start < selection.from)
				continue;
			else if ((from && spot.start === from) ||
				(spot.end === to && to < data.trace.duration_ns))
				isPartial = true;
			else if (spot.end > spot.start || (!lane.track.lacksDetails &&
				!lane.remarks(i).details.some(detail => detail.startsWith("unpaired:"))))
				spots.push({...spot, lane});
		}
	}
	return {spots: spots.sort((a, b) => a.start - b.start || b.end - a.end), isPartial};
}

/** @typedef {Spot & {lane: Lane}} Span */

/** @param {Span} span */
function nameOfSpan({lane, index}) {
	return lane.track.kind === "state" ? groupOf(lane).title : lane.name(index);
}

/**
 * A call within another of its name adds nothing to the total.
 * @param {Span[]} spans of one name, in order of time
 */
function figuresOf(spans) {
	const lengths = Float64Array.from(spans, ({start, end}) => end - start).sort();
	/** @type {Map<Track, number>} */
	const ends = new Map();
	let total = 0;

	for (const {lane: {track}, start, end} of spans) {
		if (track.kind !== "calls" || end > (ends.get(track) || 0)) {
			total += end - start;
			ends.set(track, end);
		}
	}
	return [spans.length, total, lengths[0],
		...[50, 90, 99, 100].map(rank => lengths[Math.ceil(rank * spans.length / 100) - 1])];
}

/**
 * @param {string} kind
 * @param {string} title
 * @param {Span[]} spans
 */
function figuresView(kind, title, spans) {
	/** @type {Map<string, Span[]>} */
	const byName = new Map();

	for (const span of spans) {
		const namesakes = byName.get(nameOfSpan(span)) || [];

		namesakes.push(span);
		byName.set(nameOfSpan(span), namesakes);
	}
	return new TableView(tableOf(`selected_${kind}`, title,
		["name text NAME", "count count COUNT", ...["total", "min", "p50", "p90", "p99", "max"]
			.map(name => `${name}_ns duration ${name.toUpperCase()}`)],
		[...byName].map(([name, namesakes]) => [name, ...figuresOf(namesakes)]))).node;
}

/**
 * @param {string} kind
 * @param {string} title
 * @param {Span[]} spans
 */
function longestView(kind, title, spans) {
	const longest = [...spans].sort((a, b) => (b.end - b.start) - (a.end - a.start))
		.slice(0, LONGEST_SPANS);
	const table = tableOf(`longest_${kind}`, title, ["duration_ns duration DURATION",
		"start_ns time AT", "track text TRACK", "name text NAME", "number count"],
	longest.map((span, i) => [span.end - span.start, span.start, groupOf(span.lane).title,
		span.lane.name(span.index), i]));

	return new TableView(table, {makeCell: (row, column, text) => column.type === "time" &&
		link(text, () => revealing(longest[Number(row[row.length - 1])]))}).node;
}

/**
 * Percentiles of only some spans would mislead, so then there are none.
 * @param {string} kind
 * @param {Selected} selection
 * @returns {Child[]}
 */
function spansView(kind, selection) {
	const all = data.timeline.tracks.filter(track => isTrackOf(kind, track));
	const tasks = new Set(selection.threads.map(({task}) => task));
	const lacksThreads = tasks.size > 0 && all.some(({task}) => task < 0);

	if (!all.length || (lacksThreads && !selection.hasRange))
		return [];
	const {spots, isPartial} = spansWithin(kind,
		all.filter(({task}) => !tasks.size || lacksThreads || tasks.has(task)), selection);
	const title = `${spanTitle(kind)} in the ` +
		(lacksThreads ? "selected time, of all threads" : "selection");

	return [
		spots.length > 0 && !isPartial && figuresView(kind, title, spots),
		spots.length > 0 && longestView(kind, `${title}: the longest`, spots),
		(isPartial || !spots.length) && card(title, null, el("footer", isPartial
			? "This page has summed up or cut some of them. The command below has their figures."
			: "None starts there.")),
		kind === "call" && "ftrace:funcgraph_exit" in data.trace.event_counts && el("footer",
			"These are the lengths of the timeline's slices. function_graph's own durations, " +
			"which the other tables have, can be a little longer."),
		omittedNote(selection)];
}

/**
 * The analyses ran when the page was made, and so know nothing of a selection.
 * @param {...string} view flags of `ktr report`
 * @returns {Child[]}
 */
function wholeTraceNote(...view) {
	const selection = chosenSelection();

	return !selection.isSet ? [] : ["The figures below are of the whole trace. This gives them " +
		"for the selection: ", reportCommand(selection, ...view)];
}

/** @param {Section} section */
function selectionTables(section) {
	const {name, argument} = section;

	return region("div.page.selected", SELECTION_KEYS, () => {
		const selection = chosenSelection();

		return !selection.isSet ? [] : [
			.../^(sched|offcpu)$/.test(name) ? threadsView(selection) : [],
			...spansOfSection(section).flatMap(kind => spansView(kind, selection)),
			el("div.whole", ...wholeTraceNote("--run", argument ? `${name}=${argument}` : name))];
	});
}

/**
 * A list of the longest spans keeps all threads' rows, since it lacks most of any one thread's.
 * @param {Section} section
 */
function sectionTables(section) {
	const {name, argument, tables, notes} = section, [span] = spansOfSection(section);

	return el("div.page", noteList(notes), region("div.page", SELECTION_KEYS, () => {
		const {threads, isSet} = chosenSelection();

		return tables.filter(table => table.rows.length).map(table => new TableView(
			{...table, title: (isSet ? "Whole trace: " : "") + table.title},
			{id: `${argument || name}.${table.name}`, span,
				pids: table.name.startsWith("worst") ? [] : threads.map(({pid}) => pid)}).node);
	}));
}
