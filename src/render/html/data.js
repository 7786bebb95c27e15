// The report's data, as html*.c write it, and its numbers as people read them.
/// <reference path="../flame/search.js" />
"use strict";

/**
 * @typedef {null | boolean | number | string | string[]} Cell
 * @typedef {{name: string, title: string, type: string, hidden?: boolean,
 *	unlessZero?: boolean, sorts?: boolean}} Column
 * @typedef {{name: string, title: string, rowCount: number, columns: Column[], rows: Cell[][],
 *	depths?: number[], firstRank?: number}} Table
 * @typedef {{name: string, title: string, summaryTitle: string, argument: string,
 *	notes: string[], tables: Table[]}} Section
 * @typedef {{span: string, sections: Section[]}} Explanation
 *
 * A node is [depth, name, kind, total, self, off the CPU], in depth-first order. A function is
 * [name, kind, total, self, count, object, file, line], and a relation [function, other, weight].
 * A date is [twice the node, plus one for its callees that are not drawn; task; start; length;
 * weight; 1 if it is several]. The profile of a selection has `whole` and `doubts`.
 * @typedef {{name: string, title: string, counts: string, type: string, notes: string[],
 *	threshold: number, nodes: number[][], dates: number[][], functionCount: number,
 *	functions: number[][], callers: number[][], callees: number[][], whole?: Profile,
 *	doubts?: string[]}} Profile
 *
 * A segment is [gap before it, length, name, 1, remarks], or of several [gap, length, name, count,
 * per mille running, per mille runnable], or on a counter [gap, length, last value, lowest,
 * highest]. Its end may be left out. Remarks are [place, waker, other pid, stack, waker's stack,
 * details...], and a stack is its innermost frame: [name, kind, caller].
 * @typedef {{kind: string, name: string, cpu: number, pid: number, task: number,
 *	isOwn?: boolean, lacksDetails?: boolean, lanes: number[][][]}} Track
 * @typedef {{from: number, to: number, unknown: number, seesAll: boolean, tracks: Track[],
 *	omitted: number, remarks: any[][], frames: number[][]}} Timeline
 *
 * @typedef {{events: number, lost: number, lost_is_exact: boolean, missed_probes: number,
 *	duration_ns: number, start_ns: number, all_cpus_from_ns: number, cpus: number,
 *	kernel: ?string, arch: ?string, host: ?string, clock: ?string, command: ?string,
 *	time_unit: string, format: string, event_counts: Object<string, number>, faults: string[],
 *	buffers: {tracer: ?string, covers: ?string}[],
 *	pauses?: {cause: string, count: number, duration_ns: number}[],
 *	per_cpu: {buffer: string, lost: number}[]}} Trace
 *
 * An option of the export is [its long name, its words...].
 * @typedef {{file: string, words: string[], options: string[][],
 *	originSeconds: number, originRest: number,
 *	trace: Trace, sections: Section[], warnings: string[], profiles: Profile[], timeline: Timeline,
 *	explanations: Explanation[], whatif: {span: ?string, refusal: ?string, sections: Section[]},
 *	paints: {meaning: ?string, from: number[], to: number[]}[], names: string[]}} Data
 */

/** @type {Data} */
const data = JSON.parse(String(Object(document.getElementById("data")).textContent));
const sections = data.sections.filter(({tables}) => tables.some(table => table.rows.length));
const isTicks = data.trace.time_unit !== "ns";

/**
 * Shows the characters that would hide or reorder text.
 * @param {string} text
 */
function visible(text) {
	// eslint-disable-next-line no-control-regex
	return text.replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, character => {
		const code = character.charCodeAt(0);

		return code === 10 ? "\\n"
			: (code > 255 ? "\\u" : "\\x") + code.toString(16).padStart(2, "0");
	});
}

const names = data.names.map(visible);

const INPUT_OPTIONS = ["plugin", "sysroot", "vmlinux"];
const SELECTING_OPTIONS = ["event", "filter", "v", "no-hardirq", "no-softirq", "pid", "tgid",
	"comm", "cpu", "from", "to"];

/**
 * As they were given to the export.
 * @param {...string} wanted their names
 */
function optionsOf(...wanted) {
	return data.options.filter(([name]) => wanted.includes(name)).flatMap(one => one.slice(1));
}

/** @param {number} count */
function showCount(count) {
	return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
	return `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function showScaled(value, step, units) {
	let unit = 0;

	for (; unit < units.length - 1 && value >= step - 0.5; unit++)
		value /= step;
	return `${value.toFixed(!unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

/** @param {number} ns */
function showDuration(ns) {
	if (isTicks || !ns)
		return showCount(ns);
	return showScaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * As the listing shows it, so that it can be given to --from, --to and --at.
 * @param {number} ns from the start of the trace
 * @param {number} digits 6 or 9
 */
function showTime(ns, digits = 6) {
	const per = isTicks ? 1e9 : 10 ** digits;
	const parts = Math.round((data.originRest + ns) / (1e9 / per)), whole = Math.floor(parts / per);
	const seconds = data.originSeconds + whole, fraction = String(parts - whole * per);

	if (isTicks)
		return seconds ? seconds + fraction.padStart(9, "0") : fraction;
	return `${seconds}.${fraction.padStart(digits, "0")}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function showShare(part, whole) {
	return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

/**
 * @param {string} type of a column
 * @param {Cell} cell
 */
function showCell(type, cell) {
	if (typeof cell === "boolean")
		return cell ? "yes" : "no";
	if (typeof cell !== "number")
		return cell === null ? "–" : String(cell);
	switch (type) {
	case "duration": return showDuration(cell);
	case "time": return showTime(cell);
	case "bytes": return showScaled(cell, 1024, ["B", "KiB", "MiB", "GiB"]);
	case "real": return cell.toFixed(1);
	case "percent": return showShare(cell, 100);
	case "integer": return String(cell);
	default: return showCount(cell);
	}
}

/**
 * A table's rows, with their cells by the names of their columns.
 * @param {Table} table
 * @returns {Object<string, any>[]}
 */
function recordsOf(table) {
	return table.rows.map(row =>
		Object.fromEntries(table.columns.map((column, i) => [column.name, row[i]])));
}

const tracedFunctions = sections.filter(({name}) => name === "functions")
	.flatMap(({tables}) => recordsOf(tables[0]));

/**
 * What tells a row of calls from those of other functions of its name; "" if there are none.
 * @param {Object<string, any>} row
 * @returns {string}
 */
function namesakeOf({name, count, max_ns: longest}) {
	const namesakes = tracedFunctions.filter(one => one.name === name);
	const same = namesakes.filter(one => one.count === count && one.max_ns === longest);

	return namesakes.length > 1 && same.length === 1
		? same[0].source || [same[0].object, same[0].address].filter(Boolean).join(" ") : "";
}

/**
 * @param {number[]} list
 * @param {number} item
 */
function withToggled(list, item) {
	return list.includes(item) ? list.filter(other => other !== item) : [...list, item];
}

/** @param {string} text */
function hashOf(text) {
	let hash = 0x811c9dc5;

	for (let i = 0; i < text.length; i++)
		hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
	return (hash ^ hash >>> 15) >>> 0;
}
