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

class TableView {
	/**
	 * @param {Table} table
	 * @param {CellMaker} [makeCell] for cells that are more than their text
	 */
	constructor(table, makeCell) {
		this.table = table;
		this.makeCell = makeCell;
		this.shown = [...table.columns.keys()].filter(i => !table.columns[i].hidden &&
			table.rows.some(row => table.columns[i].unlessZero ? row[i] : row[i] !== null));
		this.sortedBy = -1;
		this.direction = 1;
		this.wanted = "";
		this.limit = table.depths ? Infinity : FIRST_ROWS;
		this.barred = table.columns.findIndex(column => table.depths ? column.type === "duration"
			: column.sorts && !isTextual(column) && column.type !== "integer");
		this.largest =
			table.rows.reduce((most, row) => Math.max(most, Number(row[this.barred])), 0);
		this.body = el("div");
		this.node = card(table.title, table.rows.length > FIRST_ROWS && !table.depths &&
			searchBox("Filter", wanted => {
				this.wanted = wanted;
				this.show();
			}), this.body);
		this.node.dataset.table = table.name;
		this.show();
	}

	/** @param {number} index */
	sortBy(index) {
		const rises = ["text", "stack", "integer", "time"].includes(this.table.columns[index].type);

		this.direction = this.sortedBy === index ? -this.direction : rises ? 1 : -1;
		this.sortedBy = index;
		this.show();
	}

	/** @param {number} index */
	heading(index) {
		const column = this.table.columns[index];
		const node = el(isTextual(column) ? "th" : "th.number",
			this.table.depths ? column.title : button("", column.title, () => this.sortBy(index)));

		if (index === this.sortedBy)
			node.setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
		return node;
	}

	/**
	 * @param {Cell[]} row
	 * @param {number} index
	 */
	cell(row, index) {
		const column = this.table.columns[index], value = row[index];

		if (Array.isArray(value))
			return el("td", stackOf(value));
		const text = showCell(column.type, value);
		const made = this.makeCell && this.makeCell(row, column, text);
		const node = el(isTextual(column) ? "td.text" : "td.number",
			made || (column.type === "time" && value !== null ? this.timeLink(row, index) : text));

		if (isTextual(column))
			node.title = visible(text);
		return index === this.barred ? withBar(node, Number(value) / this.largest) : node;
	}

	/**
	 * @param {Cell[]} row
	 * @param {number} index
	 */
	timeLink(row, index) {
		const cellOf = (/** @type {string[]} */ ...wanted) =>
			Number(row[this.table.columns.findIndex(column => wanted.includes(column.name))]) || 0;
		const start = Number(row[index]);

		return link(showTime(start), "timeline", start,
			start + cellOf("duration_ns", "max_ns", "span_ns"), cellOf("pid"));
	}

	chosenRows() {
		const by = this.sortedBy;
		const searched = this.table.columns.map(one => isTextual(one) || one.type === "integer");
		const rows = this.table.rows.filter(row => !this.wanted || row.some((cell, i) =>
			searched[i] && cell !== null && String(cell).toLowerCase().includes(this.wanted)));

		return by < 0 ? rows :
			rows.sort((a, b) => Number(a[by] === null) - Number(b[by] === null) ||
				this.direction * compareCells(a[by], b[by]));
	}

	show() {
		const {table} = this, rows = this.chosenRows(), left = rows.length - this.limit;
		const lines = rows.slice(0, this.limit).map(row =>
			el("tr", ...this.shown.map(index => this.cell(row, index))));
		const more = button("", `Show ${showCount(Math.min(left, MORE_ROWS))} more`, () => {
			this.limit += MORE_ROWS;
			this.show();
		});

		lines.forEach((line, i) => table.depths &&
			line.style.setProperty("--depth", String(table.depths[i])));
		fill(this.body,
			el("div.scrolls", el(table.depths ? "table.nested" : "table",
				el("thead", el("tr", ...this.shown.map(index => this.heading(index)))),
				el("tbody", ...lines))),
			!rows.length && el("footer", "No row matches."),
			(left > 0 || table.rows.length < table.rowCount) && el("footer", left > 0 && more,
				table.rows.length < table.rowCount && "This page holds the first " +
				`${showCount(table.rows.length)} of ${showCount(table.rowCount)} rows.`));
	}
}

/** @param {Section} section */
function sectionPage(section) {
	return el("div.page", noteList(section.notes),
		...section.tables.filter(table => table.rows.length)
			.map(table => new TableView(table).node));
}
