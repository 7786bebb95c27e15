// The timeline: rows of CPUs and threads, of which only those in sight are drawn.
"use strict";

const LABEL_WIDTH = 210;
const MAP_HEIGHT = 34;
const AXIS_HEIGHT = 24;
const OPEN_ROWS = 60;
const SHORTEST_VIEW = 50;

/**
 * @typedef {{title: string, pid: number, tracks: Track[], isOpen: boolean}} Group
 * @typedef {{group: Group, lane: Lane, label: string, isFirst: boolean, y: number,
 *	height: number}} Row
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
	const groups = [];
	let rows = 0;

	for (const track of data.timeline.tracks) {
		const title = visible(groupTitle(track)), last = groups[groups.length - 1];

		if (last && last.title === title && last.tracks[0].task === track.task &&
			track.kind !== "counter")
			last.tracks.push(track);
		else
			groups.push({title, pid: track.task < 0 ? 0 : track.pid, tracks: [track],
				isOpen: rows < OPEN_ROWS || track.task < 0});
		rows += track.task < 0 ? 0 : track.lanes.length;
	}
	return groups;
}

/**
 * Round times, about a hundred pixels apart.
 * @param {Viewport} view
 */
function ticksOf({from, to, left, width}) {
	const rough = Math.max(1, (to - from) * 110 / width);
	const power = 10 ** Math.floor(Math.log10(rough));
	const step = power * ([1, 2, 5].find(factor => factor * power >= rough) || 10);
	const unit = isTicks ? 0 : Math.min(3, Math.floor(Math.log10(Math.max(to, 1)) / 3));
	const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(step) + 1e-9)), ticks = [];

	for (let time = Math.ceil(from / step) * step; time <= to; time += step)
		ticks.push({x: Math.round(left + (time - from) * width / (to - from)),
			text: isTicks ? showCount(time)
				: `${(time / 1000 ** unit).toFixed(decimals)} ${["ns", "µs", "ms", "s"][unit]}`});
	return ticks;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Theme} theme
 * @param {Viewport} view
 * @param {number} y
 */
function paintAxis(pen, theme, view, y) {
	for (const {x, text} of ticksOf(view)) {
		pen.fillStyle = theme.line;
		pen.fillRect(x, y + 5, 1, AXIS_HEIGHT - 5);
		pen.fillStyle = theme.dim;
		if (x + 5 + pen.measureText(text).width < view.left + view.width)
			pen.fillText(text, x + 5, y + AXIS_HEIGHT / 2 + 2);
	}
}

class TimelineView {
	constructor() {
		this.first = this.from = data.timeline.from;
		this.last = this.to = Math.max(data.timeline.to, this.first + SHORTEST_VIEW);
		this.groups = groupsOf();
		this.activity = new Activity();
		this.wanted = "";
		/** @type {Row[]} */
		this.rows = [];
		/** @type {number[]} a stretch of time that stands out */
		this.marked = [];
		this.head = new Picture((pen, theme) => this.paintHead(pen, theme));
		this.body = new Picture((pen, theme) => this.paintRows(pen, theme));
		this.sheet = el("div", this.body.canvas);
		this.scroller = el("div.rows", this.sheet);
		this.scroller.onscroll = () => this.body.redraw();
		this.status = el("span.range.dim");
		this.hint = el("footer");
		this.head.canvas.className = "axis";
		this.layOut();
	}

	/** @returns {Viewport} */
	view(from = this.from, to = this.to) {
		const left = Math.min(LABEL_WIDTH, Math.round(this.body.width / 3));

		return {from, to, left, width: this.body.width - left};
	}

	/** @param {number} x */
	timeAt(x, view = this.view()) {
		return view.from + (x - view.left) * (view.to - view.from) / view.width;
	}

	/** @param {number} time */
	placeOf(time, view = this.view()) {
		const share = (time - view.from) / (view.to - view.from);

		return view.left + Math.max(0, Math.min(1, share)) * view.width;
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	show(from, to) {
		const length = Math.min(Math.max(to - from, SHORTEST_VIEW), this.last - this.first);

		this.from = Math.max(this.first, Math.min((from + to - length) / 2, this.last - length));
		this.to = this.from + length;
		this.body.redraw();
	}

	/** @param {number} factor below 1 to come closer */
	zoom(factor, around = (this.from + this.to) / 2) {
		if (factor > 1 || this.to - this.from > SHORTEST_VIEW * 1.01)
			this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
	}

	/** @param {number} share of the view */
	pan(share) {
		const distance = share * (this.to - this.from);

		this.show(this.from + distance, this.to + distance);
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 * @param {number} pid of the thread to open and scroll to; 0 for none
	 */
	visit(from, to, pid) {
		const margin = Math.max((to - from) / 4, 200);

		this.marked = [from, to];
		this.show(from - margin, to + margin);
		for (const group of this.groups)
			group.isOpen = group.isOpen || (pid > 0 && group.pid === pid);
		this.layOut();
		const row = this.rows.find(({group}) => pid && group.pid === pid);

		if (row && Math.abs(row.y - this.scroller.scrollTop - 200) > 200)
			this.scroller.scrollTop = row.y - 100;
	}

	layOut() {
		let y = 0;

		this.rows = [];
		for (const group of this.groups) {
			if (!group.title.toLowerCase().includes(this.wanted))
				continue;
			const lanes = group.isOpen ? group.tracks.flatMap(lanesOf)
				: [lanesOf(group.tracks[0])[0]];

			y += 4;
			lanes.forEach((lane, i) => {
				const {kind} = lane.track, isNew = !i || lanes[i - 1].track !== lane.track;
				const height = kind === "counter" ? 30 : !i ? 20
					: ["interrupts", "samples", "events"].includes(kind) ? 14 : 17;

				this.rows.push({group, lane, label: isNew ? kind : "", isFirst: !i, y, height});
				y += height + 1;
			});
			y += 4;
		}
		this.sheet.style.height = `${y}px`;
		this.body.redraw();
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 */
	paintHead(pen, theme) {
		const whole = this.view(this.first, this.last);
		const [left, right] = [this.from, this.to].map(time => this.placeOf(time, whole));

		this.head.begin(MAP_HEIGHT + AXIS_HEIGHT, theme);
		this.activity.paint(pen, theme, whole, MAP_HEIGHT);
		pen.fillStyle = theme.dim;
		writeFitted(pen, this.activity.title, 14, MAP_HEIGHT / 2, whole.left - 20);
		pen.fillStyle = theme.card;
		pen.globalAlpha = 0.65;
		pen.fillRect(whole.left, 0, left - whole.left, MAP_HEIGHT);
		pen.fillRect(right, 0, whole.left + whole.width - right, MAP_HEIGHT);
		pen.globalAlpha = 1;
		pen.strokeStyle = theme.accent;
		pen.strokeRect(left + 0.5, 0.5, Math.max(1, right - left - 1), MAP_HEIGHT - 1);
		paintAxis(pen, theme, this.view(), MAP_HEIGHT);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 * @param {Row} row
	 * @param {number} y
	 */
	paintLabel(pen, theme, {group, label, isFirst, height}, y) {
		const {left} = this.view(), middle = y + height / 2 + 1;
		const canOpen = group.tracks.length > 1 || group.tracks[0].lanes.length > 1;
		const kind = ["cpu", "state", "counter", "io", "async"].includes(label) ? "" : label;
		const taken = kind && pen.measureText(kind).width + 8;

		pen.fillStyle = kind === "losses" ? theme.alert : theme.dim;
		pen.fillText(kind, left - Number(taken), middle);
		if (!isFirst)
			return;
		pen.fillText(!canOpen ? "" : group.isOpen ? "▾" : "▸", 12, middle);
		pen.fillStyle = theme.text;
		writeFitted(pen, group.title, 26, middle, left - 32 - Number(taken));
		pen.fillStyle = theme.line;
		pen.fillRect(0, y - 4, this.body.width, 1);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 */
	paintRows(pen, theme) {
		const view = this.view(), top = this.scroller.scrollTop;
		const height = this.scroller.clientHeight;
		const rows = this.rows.filter(row => row.y + row.height > top && row.y < top + height + 4);

		this.body.begin(height, theme);
		pen.fillStyle = theme.stripe;
		for (const {x} of ticksOf(view))
			pen.fillRect(x, 0, 1, height);
		for (const row of rows) {
			row.lane.paint(pen, theme, view, row.y - top, row.height);
			this.paintLabel(pen, theme, row, row.y - top);
		}
		paintLosses(pen, theme, view, height);
		pen.fillStyle = theme.accent;
		for (const time of this.marked.filter(one => one >= view.from && one <= view.to))
			pen.fillRect(Math.round(this.placeOf(time)), 0, 1, height);
		this.head.width = this.head.canvas.clientWidth;
		this.paintHead(this.head.pen, theme);
		this.explain(rows);
	}

	/** @param {Row[]} rows those in sight */
	explain(rows) {
		const flags = `--from ${showTime(this.from)} --to ${showTime(this.to)}`;
		let isSummed = false;

		for (const {lane} of rows.filter(row => row.lane.track.kind !== "counter"))
			lane.within(this.view(), (segment, from, to) => {
				isSummed = isSummed || (segment[3] > 1 && to - from > 3);
			});
		fill(this.status, `${showDuration(this.to - this.from)} shown`);
		fill(this.hint, isSummed
			? "Short slices are summed up here. To see each one, export again with "
			: "Ctrl+wheel or W and S zoom. Dragging or A and D move. Drag along the axis to " +
				"choose a range, or double-click a slice.", isSummed && el("code", flags));
	}

	/** @param {MouseEvent} event */
	at(event) {
		const y = event.offsetY + this.scroller.scrollTop, view = this.view();
		const row = this.rows.find(one => one.y <= y && y <= one.y + one.height);
		const isLabel = event.offsetX < view.left, slack = 2 * (view.to - view.from) / view.width;

		return {row, isLabel,
			index: row && !isLabel ? row.lane.near(this.timeAt(event.offsetX), slack) : -1};
	}
}
