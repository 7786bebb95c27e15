// The first page: what the trace holds, and the top of each analysis.
"use strict";

const GLANCE_ROWS = 6;

/**
 * @param {string} title
 * @param {Child} more
 * @param {string} type of the values
 * @param {[Child, number][]} entries
 */
function glance(title, more, type, entries) {
	const shown = entries.slice(0, GLANCE_ROWS);
	const most = Math.max(...shown.map(([, value]) => value));
	const rows = shown.map(([label, value]) =>
		el("tr", el("td.text", label), el("td.wide", withBar(el("div"), value / most)),
			el("td.number", showCell(type, value))));

	return card(title, more, el("table.glance", ...rows));
}

/** @param {Section} section */
function sectionGlance({name, summaryTitle, tables: [table]}) {
	const column = table.columns.find(one => one.sorts);
	const records = recordsOf(table).slice(0, table.firstRank);
	const ranked = column && records.some(record => record[column.name]) ? column
		: table.columns.find(one => one.name === "count");
	const keysOf = (/** @type {Object<string, any>} */ record) => table.columns
		.filter(({type, hidden}) => !hidden && (type === "text" || type === "integer"))
		.map(one => one.type === "text" ? record[one.name] : `${one.title} ${record[one.name]}`)
		.join(" · ");
	const labelOf = (/** @type {Object<string, any>} */ record) => [record.name,
		record.comm && record.pid !== undefined ? `${record.comm}-${record.pid}` : record.comm,
		namesakeOf(record), record.function, record.kind]
		.filter(Boolean).join(" · ") || keysOf(record);

	return !!ranked && records.some(record => record[ranked.name]) &&
		glance(summaryTitle || table.title, link("More", {tab: name}), ranked.type,
			records.map(record => [labelOf(record), Number(record[ranked.name])]));
}

/** @param {Profile} profile */
function profileGlance(profile) {
	return glance(`${profile.title}, self`,
		link("Flame graph", () => weighing(profile)),
		profile.type, functionTable(profile).rows.slice(0, GLANCE_ROWS).map(row =>
			[functionLink(profile, Number(row[row.length - 1])), Number(row[0])]));
}

/** @param {Table} table */
function candidatesGlance(table) {
	return glance("Saved if twice as fast", link("What if", {tab: "whatif"}), "duration",
		recordsOf(table).map(one => [`${one.name} · ${one.kind}`, one.saving_ns]));
}

function activityCard() {
	const activity = new Activity();
	const picture = new Picture((pen, theme) => {
		const view = {from: FIRST_TIME, to: LAST_TIME, left: 0, width: picture.width};

		picture.begin(64 + AXIS_HEIGHT, theme);
		activity.paint(pen, theme, view, 64);
		paintAxis(pen, theme, view, 64);
	});

	picture.canvas.className = "activity";
	picture.canvas.onmousemove = event => showTooltip(event, activity.isOfCpus
		? [`${(activity.columns[event.offsetX] || 0).toFixed(1)} of ${data.trace.cpus}`] : []);
	picture.canvas.onclick = () => go({tab: "timeline"});
	return card(activity.title, link("Timeline", {tab: "timeline"}), picture.canvas);
}

function tiles() {
	const {trace, timeline} = data;
	const threads = new Set(timeline.tracks.filter(({task, pid}) => task >= 0 && pid)
		.map(({task}) => task));
	const tile = (/** @type {string} */ title, /** @type {string} */ value, style = "") =>
		el("div.card.tile" + style, el("span.dim", title), el("b", value));
	const length = timeline.to - timeline.from;

	return el("div.tiles",
		tile(isTicks ? "Ticks" : "Duration", showDuration(trace.duration_ns)),
		length < trace.duration_ns * 0.999 && tile("Exported", showDuration(length)),
		tile("Events", showCount(trace.events)),
		tile("Lost", trace.lost_is_exact ? (trace.lost ? showCount(trace.lost) : "none")
			: trace.lost ? `≥ ${showCount(trace.lost)}` : "some",
		trace.lost || !trace.lost_is_exact ? ".bad" : ""),
		tile("Threads", (timeline.omitted ? "≥ " : "") + showCount(threads.size)),
		tile("CPUs", showCount(trace.cpus)));
}

function recordingCard() {
	const {trace} = data;
	const state = trace.faults.length ? "incomplete" : "complete";
	const facts = [
		["File", `${data.file} (${trace.format}, ${state})`],
		["Command", trace.command],
		["Machine", [trace.host, trace.kernel, trace.arch].filter(Boolean).join(", ")],
		["Time", `${showTime(0)} to ${showTime(trace.duration_ns)}` +
			(trace.clock ? ` on the clock ${trace.clock}` : "")],
		["Tracer", trace.buffers.map(buffer => buffer.tracer).filter(Boolean).join(", ")],
		["This page", ["ktr", ...data.words.slice(1)].join(" ")],
	];

	return card("Recording", null, el("table.facts", ...facts.filter(([, value]) => value)
		.map(([title, value]) => el("tr", el("td.dim", title), el("td", value)))));
}

function summaryPage() {
	const counts = Object.entries(data.trace.event_counts);

	return el("div.page", region("div.whole", SELECTION_KEYS, () => wholeTraceNote("--summary")),
		tiles(), groups.length > 0 && activityCard(),
		data.explanations.length > 0 && worstCasesCard(),
		el("div.grid",
			...data.profiles.filter(({name}) => /^(cpu|critical)$|:/.test(name))
				.map(profileGlance),
			!!candidates && candidatesGlance(candidates),
			...sections.filter(({name}) => name !== "hist").map(sectionGlance),
			counts.length > 0 && glance("Events", link("All", {tab: "events"}), "count", counts)),
		recordingCard());
}

function eventsPage() {
	const rows = Object.entries(data.trace.event_counts).map(([name, count]) => [count, name]);

	return el("div.page", new TableView({name: "events", title: "Events in the whole trace", rows,
		rowCount: rows.length,
		columns: [{name: "count", title: "COUNT", type: "count", sorts: true},
			{name: "event", title: "EVENT", type: "text"}]}).node);
}

/** What makes every figure on every page partial. */
function warnings() {
	const {lost, lost_is_exact: isExact, missed_probes: missed, faults} = data.trace;
	const late = data.trace.all_cpus_from_ns - data.trace.start_ns;
	const stacks = data.trace.per_cpu.reduce((sum, lane) =>
		sum + (lane.buffer === "stacks" ? lane.lost : 0), 0);
	const events = lost - stacks;
	const gaps = data.trace.event_counts["ktr:gap"];
	const amount = events ? (isExact ? "" : "at least ") + counted(events, "event") : "some events";

	return [
		...faults.map(fault => `The file is incomplete: ${fault}.`),
		...events || !isExact ? [`Lost while recording: ${amount}. Nothing is paired across ` +
			"a loss, so counts and totals are too low."] : [],
		...stacks ? [`Lost while recording: ${showCount(stacks)} of the stacks and samples. ` +
			"Flame graphs lack them."] : [],
		...gaps ? [`Stacks and samples have ${counted(gaps, "gap")}, in which a CPU or a task ` +
			"had no perf events. Flame graphs lack that time."] : [],
		...(data.trace.pauses || []).map(pause => `Paused (${pause.cause.replace("_", " ")}) for ` +
			`${showDuration(pause.duration_ns)}. Nothing is paired across a pause.`),
		...late > 0 ? [`All CPUs are covered only from ${showTime(late)}.`] : [],
		...missed ? [`The kernel missed ${counted(missed, "probe hit")}.`] : [],
	];
}
