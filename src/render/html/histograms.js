// The distribution of each kind of span, by name.
"use strict";

const FIRST_HISTOGRAMS = 12;

/** @type {Object<string, string>} */
const SPAN_TITLES = {
	call: "Calls", mark: "Marks", wakeup: "Wakeup latency", runqueue: "Waits for a CPU",
	offcpu: "Time off the CPU", lock: "Waits for locks", syscall: "System calls", io: "Block I/O",
	irq: "Interrupts", file: "Calls on files", connect: "Time to connect",
	accept: "Waits to be accepted", incident: "Incident", timer: "Timer latency",
	timerlat: "Timerlat", work: "Work items", work_delay: "Waits of work items",
	timer_run: "Timer functions", timer_late: "Late timers", idle: "Idle periods",
	reclaim: "Reclaim", compaction: "Compaction",
};

/** @param {string} kind */
function spanTitle(kind) {
	return Object.keys(SPAN_TITLES).includes(kind) ? SPAN_TITLES[kind] : kind;
}

/** @typedef {{label: string, stats: Object<string, any>, buckets: Object<string, any>[]}} Spread */

/**
 * Rows may share a name, so a row's buckets are those that add up to its count.
 * @param {Section} section
 */
function spreadsOf({tables: [spans, buckets]}) {
	const keys = buckets.columns.slice(0, -3).map(column => column.name);
	const labelOf = (/** @type {Object<string, any>} */ record) =>
		keys.map(key => record[key]).filter(part => part !== null).join(" · ");
	const waiting = recordsOf(spans).map(stats => ({label: labelOf(stats), stats}));
	/** @type {Spread[]} */
	const spreads = [];
	let run = [], count = 0;

	for (const bucket of recordsOf(buckets)) {
		const label = labelOf(bucket);

		run.push(bucket);
		count += bucket.count;
		const at = waiting.findIndex(row => row.label === label && row.stats.count === count &&
			row.stats.max_ns < bucket.to_ns);

		if (at >= 0) {
			spreads.push({...waiting.splice(at, 1)[0], buckets: run});
			run = [];
			count = 0;
		}
	}
	return spreads;
}

/** @param {Spread} spread */
function histogramCard({label, stats, buckets}) {
	const most = Math.max(...buckets.map(bucket => bucket.count));
	const figures = ["p50", "p99", "max"].map(name =>
		el("span", name + " ", el("b", showDuration(stats[name + "_ns"]))));
	const title = [label, namesakeOf(stats)].filter(Boolean).join(" · ");
	const node = card(title, el("span.dim", counted(stats.count, "span")),
		el("p.figures", ...figures),
		el("table.histogram", ...buckets.map(bucket => el("tr",
			el("td.number.dim", showDuration(bucket.from_ns)),
			el("td.dim", "–"),
			el("td.number.dim", showDuration(bucket.to_ns)),
			el("td.wide", bucket.count > 0 && withBar(el("div"), bucket.count / most)),
			el("td.number", bucket.count > 0 && showCount(bucket.count))))));

	node.title = visible(title);
	return node;
}

/** @param {Section} section */
function distributions(section) {
	const spreads = spreadsOf(section), [spans] = section.tables;
	const key = `${section.argument}.filter`, all = showCount(spans.rowCount);

	return [
		selectionTables(section),
		spreads.length > FIRST_HISTOGRAMS && el("div.toolbar", searchBox("Filter", key),
			el("span.dim", `The ${FIRST_HISTOGRAMS} with the most time, of ${all}`)),
		region("div.grid.small", [key], () => {
			const passes = rowFilter(spans, wantedIn(key));

			return spreads.filter(({stats}) => passes(spans.columns.map(({name}) => stats[name])))
				.slice(0, FIRST_HISTOGRAMS).map(histogramCard);
		}),
		sectionTables({...section, tables: section.tables.filter((_, i) => i !== 1),
			notes: section.notes.filter(note => !note.includes("--table buckets"))})];
}

/** @param {Section[]} histograms */
function histogramsPage(histograms) {
	return switching("spans", histograms.map(section =>
		[section.argument, spanTitle(section.argument), () => distributions(section)]));
}
