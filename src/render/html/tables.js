// Tables that can be sorted and searched.
"use strict";

const FIRST_ROWS = 15;
const MORE_ROWS = 200;

/** @typedef {(row: Cell[], column: Column, text: string) => Child} CellMaker */

/**
 * @param {Cell} a
 * @param {Cell} b
 */
function compareCells(a, b) {
	if (typeof a === "number" && typeof b === "number")
		return a - b;
	return String(a).localeCompare(String(b), "en", {numeric: true});
}

/** @param {Column} column */
function isTextual(column) {
	return column.type === "text" || column.type === "stack";
}

/** @param {string[]} frames outermost first */
function stackOf(frames) {
	const list = el("ol");
	const node = el("details", el("summary", counted(frames.length, "frame")), list);

	node.addEventListener("toggle", () =>
		fill(list, ...frames.map(frame => el("li", frame)).reverse()));
	return frames.length > 0 && node;
}

/**
 * Whether a row has a text. A task is found as the page prints it, as "hackbench-205".
 * @param {Table} table
 * @param {string} wanted in lower case
 * @returns {(row: Cell[]) => boolean}
 */
function rowFilter({columns}, wanted) {
	const indexOf = (/** @type {string} */ name) => columns.findIndex(one => one.name === name);
	const tasks = [["comm", "pid"], ["comm", "tgid"], ["waker", "waker_pid"]]
		.map(pair => pair.map(indexOf)).filter(pair => !pair.includes(-1));
	const searched = columns.map(one => isTextual(one) || one.type === "integer");
	const thread = threadNamed(wanted), comm = indexOf("comm");

	return row => !wanted || [...row.filter((cell, i) => searched[i] && cell !== null),
		...tasks.map(([name, id]) => `${row[name]}-${row[id]}`)]
		.some(cell => String(cell).toLowerCase().includes(wanted)) ||
		(!!thread && (tasks.length ? tasks.some(([, id]) => row[id] === thread.pid)
			: row[comm] === thread.tracks[0].name));
}

class TableView {
	/**
	 * `id` names it in the address, `span` is the kind that its times start, `pids` chooses rows,
	 * and `makeCell` is for cells that are more than their text.
	 * @param {Table} table
	 * @param {{id?: string, span?: string, pids?: number[], makeCell?: CellMaker}} options
	 */
	constructor(table, {id = table.name, span = "", pids = [], makeCell} = {}) {
		this.table = table;
		this.span = span;
		this.makeCell = makeCell;
		this.keys = {filter: `${id}.filter`, sort: `${id}.sort`, rows: `${id}.rows`};
		this.pid = table.columns.findIndex(({name}) => name === "pid");
		this.rows = !pids.length || this.pid < 0 ? table.rows
			: table.rows.filter(row => pids.includes(Number(row[this.pid])));
		this.minor = new Set(table.depths ? [] : table.rows.slice(table.firstRank || Infinity));
		this.shown = [...table.columns.keys()].filter(i => !table.columns[i].hidden &&
			table.rows.some(row => table.columns[i].unlessZero ? row[i] : row[i] !== null));
		this.barred = table.columns.findIndex(column => table.depths ? column.type === "duration"
			: column.sorts && !isTextual(column) && column.type !== "integer");
		this.node = card(
			table.title + (this.rows === table.rows ? "" : ", for the selected threads"),
			(this.rows.length > FIRST_ROWS || !!asked(this.keys.filter)) && !table.depths &&
			searchBox("Filter", this.keys.filter),
			region("div", Object.values(this.keys), () => this.content()));
		this.node.dataset.table = table.name;
	}

	/** The column that the reader sorts by, or -1, and 1 for upwards or -1 for downwards. */
	order() {
		const [index, direction] = askedNumbers(this.keys.sort);

		return this.shown.includes(index) && !this.table.depths ? [index, direction] : [-1, 0];
	}

	/** @param {number} index */
	heading(index) {
		const column = this.table.columns[index], [by, direction] = this.order();
		const rises = ["text", "stack", "integer", "time"].includes(column.type);
		const sort = () =>
			go({[this.keys.sort]: [index, by === index ? -direction : rises ? 1 : -1]});
		const node = el(isTextual(column) ? "th" : "th.number",
			this.table.depths ? column.title : button(`.by${index}`, column.title, sort));

		if (index === by)
			node.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
		return node;
	}

	/**
	 * @param {Cell[]} row
	 * @param {number} index
	 * @param {number} largest what a whole bar stands for
	 */
	cell(row, index, largest) {
		const column = this.table.columns[index], value = row[index];

		if (Array.isArray(value))
			return el("td", stackOf(value));
		const text = showCell(column.type, value);
		const made = this.makeCell && this.makeCell(row, column, text);
		const node = el(isTextual(column) ? "td.text" : "td.number",
			made || (value !== null && this.linkIn(row, index, text)) || text);

		if (isTextual(column))
			node.title = visible(text);
		return index === this.barred && !this.minor.has(row)
			? withBar(node, Number(value) / largest) : node;
	}

	/**
	 * A time leads to its slice, and a thread's name selects it.
	 * @param {Cell[]} row
	 * @param {number} index
	 * @param {string} text
	 */
	linkIn(row, index, text) {
		const {columns} = this.table, start = Number(row[index]);
		const cellOf = (/** @type {string[]} */ ...wanted) => /** @type {?number} */ (
			row[columns.findIndex(column => wanted.includes(column.name))]);
		const thread = columns[index].name === "comm" &&
			threadAt(cellOf("pid") || 0, cellOf("start_ns") || 0);

		if (thread)
			return link(text, () => selecting(thread));
		return columns[index].type === "time" && groups.length > 0 && link(text, () =>
			revealing(spotOfSpan({start, end: start + (cellOf("duration_ns", "max_ns") || 0),
				kind: this.span, pid: cellOf("pid"), cpu: cellOf("cpu")})));
	}

	chosenRows() {
		const [by, direction] = this.order();
		const rows = this.rows.filter(rowFilter(this.table, wantedIn(this.keys.filter)));

		return by < 0 ? rows : rows.sort((a, b) =>
			Number(a[by] === null) - Number(b[by] === null) ||
			direction * compareCells(a[by], b[by]));
	}

	content() {
		const {table} = this, rows = table.depths ? table.rows : this.chosenRows();
		const [limit = table.depths ? Infinity : FIRST_ROWS] = askedNumbers(this.keys.rows);
		const shown = rows.slice(0, limit), left = rows.length - shown.length;
		const largest = shown.reduce((most, row) =>
			Math.max(most, this.minor.has(row) ? 0 : Number(row[this.barred])), 0);
		const lines = shown.map(row => el(this.minor.has(row) ? "tr.dim" : "tr",
			...this.shown.map(index => this.cell(row, index, largest))));
		const more = button(".more", `Show ${showCount(Math.min(left, MORE_ROWS))} more`, () =>
			go({[this.keys.rows]: limit + MORE_ROWS}, this.keys.rows));

		lines.forEach((line, i) => table.depths &&
			line.style.setProperty("--depth", String(table.depths[i])));
		return [
			el("div.scrolls", el(table.depths ? "table.nested" : "table",
				el("thead", el("tr", ...this.shown.map(index => this.heading(index)))),
				el("tbody", ...lines))),
			!rows.length && el("footer", "No row matches."),
			(left > 0 || table.rows.length < table.rowCount) && el("footer", left > 0 && more,
				table.rows.length < table.rowCount && "This page holds the first " +
				`${showCount(table.rows.length)} of ${showCount(table.rowCount)} rows.`)];
	}
}
