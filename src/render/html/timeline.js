// The timeline: rows of CPUs and threads, of which only those in sight are drawn.
"use strict";

const LABEL_WIDTH = 210;
const FOLD_WIDTH = 24;
const MAP_HEIGHT = 34;
const AXIS_HEIGHT = 24;
const MOST_ARROWS = 50;

/**
 * @typedef {{group: Group, lane: Lane, label: string, isFirst: boolean, isOpen: boolean,
 *	y: number, height: number}} Row
 */

/**
 * Round times on the trace's clock, as the tables have them.
 * @param {Viewport} view
 */
function ticksOf({from, to, left, width}) {
	const rough = Math.max(1, (to - from) * (40 + 8 * showTime(to).length) / width);
	const power = 10 ** Math.floor(Math.log10(rough));
	const step = power * ([1, 2, 5].find(factor => factor * power >= rough) || 10);
	const offset = (data.originSeconds % Math.max(1, step / 1e9) * 1e9 + data.originRest) % step;
	const ticks = [];

	for (let time = Math.ceil((from + offset) / step) * step - offset; time <= to; time += step)
		ticks.push({x: Math.round(left + (time - from) * width / (to - from)),
			text: showTime(time, step < 1000 ? 9 : 6)});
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

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Point} from
 * @param {Point} to
 */
function paintArrow(pen, from, to) {
	const angle = Math.atan2(to.y - from.y, to.x - from.x);

	pen.beginPath();
	pen.moveTo(from.x, from.y);
	pen.lineTo(to.x, to.y);
	pen.stroke();
	pen.beginPath();
	pen.arc(from.x, from.y, 3, 0, 2 * Math.PI);
	pen.moveTo(to.x, to.y);
	for (const side of [-0.45, 0.45])
		pen.lineTo(to.x - 10 * Math.cos(angle + side), to.y - 10 * Math.sin(angle + side));
	pen.fill();
}

class TimelineView {
	constructor() {
		this.from = FIRST_TIME;
		this.to = LAST_TIME;
		this.activity = new Activity();
		/** @type {Row[]} */
		this.rows = [];
		/** @type {Map<Lane, Row>} */
		this.rowsByLane = new Map();
		this.selection = chosenSelection();
		/** @type {Selected | undefined} while the pointer is down */
		this.dragged = undefined;
		/** @type {Wakeup[]} into and out of the chosen slice */
		this.wakeups = [];
		this.head = new Picture(() => this.body.redraw());
		this.body = new Picture((pen, theme) => this.paintRows(pen, theme));
		this.sheet = el("div", this.body.canvas);
		this.scroller = focusable(el("div.rows", this.sheet), "The timeline's rows");
		this.filter = searchBox("Filter tracks", "tracks");
		this.status = el("span.range.dim");
		this.hint = el("footer");
		this.speech = spoken();
		this.head.canvas.className = "axis";
		this.scroller.dataset.heir = "";
		this.followAddress();
	}

	followAddress() {
		const {scroller} = this, redraw = () => this.body.redraw();
		let isNew = true;

		watch(scroller, ["tracks", "fold"], () => this.layOut());
		watch(scroller, ["view", ...SELECTION_KEYS], () => {
			[this.from, this.to] = chosenView();
			this.selection = chosenSelection();
			redraw();
		});
		keepScroll(scroller, "y");
		watch(scroller, ["row", "span"], () => {
			this.followCursor();
			// The rows have their height by then.
			if (!isNew || !asked("y"))
				requestAnimationFrame(() => this.scrollToCursor());
		});
		scroller.addEventListener("scroll", redraw);
		new ResizeObserver(() => {
			if (!isNew)
				this.scrollToCursor();
			isNew = false;
			redraw();
		}).observe(scroller);
	}

	followCursor() {
		const spot = chosenSpot(), lane = chosenLane();

		this.wakeups = !spot ? [] : [wakeupOf(spot), ...sleepsEndedIn(spot).slice(0, MOST_ARROWS)
			.map(sleep => wakeupEnding(sleep.lane, sleep.index))].flatMap(one => one || []);
		fill(this.speech, !!lane && [groupOf(lane).title, lane.track.kind,
			...spot && spot.index >= 0 ? lane.describe(spot.index) : []].join(". "));
		this.body.redraw();
	}

	scrollToCursor() {
		const lane = chosenLane(), row = lane && this.rowsByLane.get(lane);
		const {scrollTop: top, clientHeight: height} = this.scroller;

		if (row && (row.y < top || row.y + row.height > top + height))
			this.scroller.scrollTop = row.y - height / 2;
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

	/**
	 * @param {number} time
	 * @param {number} beyond by how many views it may lie outside
	 */
	placeOf(time, view = this.view(), beyond = 0) {
		const share = (time - view.from) / (view.to - view.from);

		return view.left + Math.max(-beyond, Math.min(1 + beyond, share)) * view.width;
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	show(from, to, gesture = "") {
		go({view: to - from >= LAST_TIME - FIRST_TIME ? null : viewOf(from, to)}, gesture);
	}

	/** @param {number} factor below 1 to come closer */
	zoom(factor, gesture = "", around = this.centre()) {
		if (factor > 1 || this.to - this.from > SHORTEST_VIEW * 1.01)
			this.show(around - (around - this.from) * factor, around + (this.to - around) * factor,
				gesture);
	}

	/** Zooming keeps the chosen slice in sight. */
	centre() {
		const {start = Infinity, end = -Infinity} = chosenSpot() || {};
		const [from, to] = [Math.max(start, this.from), Math.min(end, this.to)];

		return from <= to ? (from + to) / 2 : (this.from + this.to) / 2;
	}

	/** @param {number} share of the view */
	pan(share) {
		const distance = share * (this.to - this.from);

		this.show(this.from + distance, this.to + distance, "steering");
	}

	layOut() {
		const toggled = askedNumbers("fold");
		let y = 0;

		this.rows = [];
		for (const group of groups.filter(trackFilter())) {
			const open = isOpen(group, toggled);
			const lanes = open ? group.tracks.flatMap(lanesOf) : [lanesOf(group.tracks[0])[0]];

			y += 4;
			lanes.forEach((lane, i) => {
				const {kind} = lane.track, isNew = !i || lanes[i - 1].track !== lane.track;
				const height = kind === "counter" ? 30 : !i ? 20
					: ["interrupts", "samples", "events"].includes(kind) ? 14 : 17;

				this.rows.push(
					{group, lane, label: isNew ? kind : "", isFirst: !i, isOpen: open, y, height});
				y += height + 1;
			});
			y += 4;
		}
		this.rowsByLane = new Map(this.rows.map(row => [row.lane, row]));
		this.sheet.style.height = `${y}px`;
		this.body.redraw();
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 */
	paintHead(pen, theme) {
		const whole = this.view(FIRST_TIME, LAST_TIME);
		const [left, right] = [this.from, this.to].map(time => this.placeOf(time, whole));

		this.head.width = this.head.canvas.clientWidth;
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
		this.paintMeasure(pen, theme);
	}

	/**
	 * The length of the range, over the axis.
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 */
	paintMeasure(pen, theme) {
		const {from, to, hasRange} = this.dragged || this.selection, view = this.view();
		const [left, right] = [from, to].map(time => this.placeOf(time));
		const text = showDuration(to - from), width = pen.measureText(text).width + 12;
		const x =
			Math.max(view.left, Math.min((left + right - width) / 2, this.body.width - width));

		if (!hasRange || to < view.from || from > view.to)
			return;
		pen.fillStyle = theme.accent;
		pen.fillRect(left, MAP_HEIGHT + AXIS_HEIGHT - 3, right - left, 3);
		pen.fillRect(x, MAP_HEIGHT + 4, width, AXIS_HEIGHT - 4);
		pen.fillStyle = theme.card;
		pen.fillText(text, x + 6, MAP_HEIGHT + AXIS_HEIGHT / 2 + 2);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 * @param {Row} row
	 * @param {number} y
	 */
	paintLabel(pen, theme, {group, label, isFirst, isOpen: open, height}, y) {
		const {left} = this.view(), middle = y + height / 2 + 1;
		const canOpen = group.tracks.length > 1 || group.tracks[0].lanes.length > 1;
		const kind = ["cpu", "state", "counter", "io", "async"].includes(label) ||
			(isFirst && left < LABEL_WIDTH) ? "" : label;
		const taken = kind && pen.measureText(kind).width + 8;

		pen.fillStyle = kind === "losses" ? theme.alert : theme.dim;
		pen.fillText(kind, left - Number(taken), middle);
		if (!isFirst)
			return;
		pen.fillText(!canOpen ? "" : open ? "▾" : "▸", 12, middle);
		pen.fillStyle = theme.text;
		writeFitted(pen, group.title, FOLD_WIDTH + 2, middle, left - 32 - Number(taken));
		pen.fillStyle = theme.line;
		pen.fillRect(0, y - 4, this.body.width, 1);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 * @param {Row[]} rows those in sight
	 */
	paintSelection(pen, theme, rows) {
		const {from, to, hasRange, threads} = this.dragged || this.selection, view = this.view();
		const [left, right] = [from, to].map(time => this.placeOf(time)), own = new Set(threads);
		const top = this.scroller.scrollTop;

		pen.fillStyle = theme.accent;
		pen.globalAlpha = 0.13;
		for (const {y, height} of rows.filter(({group}) => own.has(group))) {
			pen.fillRect(0, y - top, view.left, height + 1);
			pen.fillRect(left, y - top, hasRange ? right - left : 0, height + 1);
		}
		pen.fillRect(left, 0, hasRange && !own.size ? right - left : 0, this.body.height);
		pen.globalAlpha = 1;
		for (const time of hasRange ? [from, to] : [])
			if (time >= view.from && time <= view.to)
				pen.fillRect(Math.round(this.placeOf(time)), 0, 1, this.body.height);
	}

	/**
	 * The chosen row and slice, and the arrows of its wakeups.
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 */
	paintCursor(pen, theme) {
		const spot = chosenSpot(), view = this.view(), top = this.scroller.scrollTop;
		const rowOf = (/** @type {Lane | undefined} */ lane) => lane &&
			(this.rowsByLane.get(lane) || this.rowsByLane.get(lanesOf(groupOf(lane).tracks[0])[0]));
		const pointOf = (/** @type {Row} */ {y, height}, /** @type {number} */ time) =>
			({x: this.placeOf(time, view, 100), y: y - top + height / 2});
		const row = rowOf(chosenLane());
		const [y, height] = row ? [row.y - top, row.height] : [0, this.body.height];

		pen.fillStyle = theme.accent;
		pen.fillRect(0, y, row ? 4 : 0, height);
		if (!spot)
			return;
		const [left, right] = [spot.start, spot.end].map(time => this.placeOf(time, view, 1));

		pen.save();
		pen.beginPath();
		pen.rect(view.left - 1, 0, view.width + 1, this.body.height);
		pen.clip();
		pen.fillStyle = pen.strokeStyle = theme.text;
		pen.lineWidth = 2;
		pen.strokeRect(left, y, Math.max(2, right - left), height);
		pen.lineWidth = 1.5;
		for (const {from, to, time} of this.wakeups) {
			const source = rowOf(from && from.lane), target = rowOf(to.lane);

			if (source && target)
				paintArrow(pen, pointOf(source, time), pointOf(target, Math.max(time, to.start)));
		}
		pen.restore();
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
		this.paintSelection(pen, theme, rows);
		this.paintCursor(pen, theme);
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
		fill(this.hint, !this.rows.length ? "No track matches the filter." : isSummed
			? "Short slices are summed up here. To see each one, export again with "
			: !chosenSpot() && !this.selection.isSet &&
				"Click a slice or a thread's name, or drag to measure. Ctrl+wheel zooms.",
		isSummed && el("code", flags));
	}

	/** @param {number} y on the canvas */
	rowAt(y) {
		const at = y + this.scroller.scrollTop;

		return this.rows.find(one => one.y <= at && at <= one.y + one.height);
	}

	/** @param {MouseEvent} event */
	at(event) {
		const row = this.rowAt(event.offsetY), view = this.view();
		const isLabel = event.offsetX < view.left, slack = 2 * (view.to - view.from) / view.width;

		return {row, isLabel,
			index: row && !isLabel ? row.lane.near(this.timeAt(event.offsetX), slack) : -1};
	}

	/**
	 * The time at a point, or the end of a wide slice that is close to it.
	 * @param {Point} point
	 */
	edgeNear({x, y}) {
		const time = this.timeAt(x), slack = this.timeAt(x + SHORTEST_DRAG) - time;
		const {lane} = this.rowAt(y) || {};
		const edges = !lane ? [] : [time - slack, time + slack].map(near => lane.at(near))
			.filter(index => index >= 0 && lane.segments[index][1] > 2 * slack)
			.flatMap(index => [lane.starts[index], lane.end(index)]);

		return [...edges.filter(edge => Math.abs(edge - time) <= slack), time][0];
	}

	/** @param {number[]} ys on the canvas */
	groupsBetween(...ys) {
		const [top, bottom] = ys.map(y => y + this.scroller.scrollTop).sort((a, b) => a - b);

		return [...new Set(this.rows.filter(({y, height}) => y <= bottom && top <= y + height + 1)
			.map(({group}) => group))];
	}
}
