// The page of the timeline, and what its mouse and keys do.
"use strict";

/** In pixels. */
const SHORTEST_DRAG = 4;

const TIMELINE_KEYS = [
	["Drag", "select a range and the threads that it covers, and measure it"],
	["Click", "a slice for its details, or a thread's name to select it; with Ctrl, to add it"],
	["Ctrl+wheel, W, S", "zoom"], ["Shift+drag, A, D", "move"],
	["F, 0", "zoom to the slice or the range; show all"],
	["↑ ↓, ← →", "choose a row; choose a slice"],
	["Enter, Space", "select the row's thread; fold it"],
	["M", "select the slice's time"],
	["[ ]", "start or end the range at the slice, or at the edge of the view"],
	["< >", "follow the wakeup to the waker, or to the thread that it woke"],
	["/, Escape", "filter the tracks; clear the slice, then the selection"],
];

/**
 * A press is a click unless the pointer moves.
 * @typedef {{x: number, y: number}} Point
 * @param {HTMLElement} node
 * @param {(start: PointerEvent) => (at: Point, isDone: boolean) => void} drag
 * @param {(event: PointerEvent) => void} click
 */
function onPointer(node, drag, click) {
	node.onpointerdown = start => {
		const origin = {x: start.clientX - start.offsetX, y: start.clientY - start.offsetY};
		/** @type {ReturnType<typeof drag> | undefined} */
		let move;

		if (start.button)
			return;
		node.setPointerCapture(start.pointerId);
		node.onpointermove = node.onpointerup = node.onpointercancel = event => {
			const isDone = event.type !== "pointermove";

			if (!move && event.type !== "pointercancel" &&
				Math.abs(event.clientX - start.clientX) >= SHORTEST_DRAG)
				move = drag(start);
			if (isDone)
				node.onpointermove = node.onpointerup = node.onpointercancel = null;
			if (move && event.type !== "pointercancel")
				move({x: event.clientX - origin.x, y: event.clientY - origin.y}, isDone);
			else if (event.type === "pointerup")
				click(event);
		};
	};
}

/**
 * @param {TimelineView} timeline
 * @param {PointerEvent} start
 * @param {boolean} isOfRows
 */
function measuring(timeline, start, isOfRows) {
	const timeAt = (/** @type {Point} */ point) =>
		isOfRows ? timeline.edgeNear(point) : timeline.timeAt(point.x);
	const first = timeAt({x: start.offsetX, y: start.offsetY});

	return (/** @type {Point} */ at, /** @type {boolean} */ isDone) => {
		const [from, to] = [first, timeAt(at)].sort((a, b) => a - b)
			.map(time => Math.max(timeline.from, Math.min(time, timeline.to)));
		const covered = isOfRows ? timeline.groupsBetween(start.offsetY, at.y) : [];
		const threads = covered.every(({task}) => task >= 0) ? covered : [];

		timeline.dragged = isDone ? undefined : {from, to, threads, hasRange: true, isSet: true};
		timeline.body.redraw();
		if (isDone)
			go({range: [from, to], row: null, span: null,
				...isOfRows ? {threads: threads.map(({task}) => task)} : {}});
	};
}

/**
 * @param {TimelineView} timeline
 * @param {PointerEvent} start
 */
function panning(timeline, start) {
	const {from, to} = timeline, scale = (to - from) / timeline.view().width;

	return (/** @type {Point} */ {x}) => timeline.show(from + (start.offsetX - x) * scale,
		to + (start.offsetX - x) * scale, `drag ${start.timeStamp}`);
}

/**
 * @param {Lane} lane
 * @param {boolean} adds
 */
function toggleThread(lane, adds) {
	const group = groupOf(lane), tasks = askedNumbers("threads");
	const others = adds || tasks.length === 1 && tasks[0] === group.task ? tasks : [];

	go({row: lane.place, span: null,
		...group.task < 0 ? toggling(group) : {threads: withToggled(others, group.task)}});
}

/** @param {TimelineView} timeline */
function steerRows(timeline) {
	const {canvas} = timeline.body;

	canvas.onmousemove = event => {
		const {row, isLabel, index} = timeline.at(event);

		canvas.style.cursor = row && (isLabel || index >= 0) ? "pointer" : "";
		showTooltip(event, !row || event.buttons ? [] : isLabel ? [row.group.title]
			: index >= 0 ? row.lane.describe(index) : []);
	};
	canvas.ondblclick = () => {
		const spot = chosenSpot();

		if (spot)
			go({view: viewAround(spot.start, spot.end)});
	};
	onPointer(canvas, start => start.shiftKey || start.pointerType === "touch"
		? panning(timeline, start) : measuring(timeline, start, true), event => {
		const {row, isLabel, index} = timeline.at(event);

		if (row && event.offsetX < FOLD_WIDTH)
			go(toggling(row.group));
		else if (row && isLabel)
			toggleThread(row.lane, event.ctrlKey || event.metaKey || event.shiftKey);
		else
			go(row && index >= 0 ? choosing(spotOf(row.lane, index)) : {row: null, span: null});
	});
}

/** @param {TimelineView} timeline */
function steerAxis(timeline) {
	const timeInMap = (/** @type {number} */ x) =>
		timeline.timeAt(x, timeline.view(FIRST_TIME, LAST_TIME));

	onPointer(timeline.head.canvas, start => start.offsetY >= MAP_HEIGHT
		? measuring(timeline, start, false)
		: ({x}) => timeline.show(timeInMap(Math.min(x, start.offsetX)),
			timeInMap(Math.max(x, start.offsetX)), `drag ${start.timeStamp}`), event => {
		const half = (timeline.to - timeline.from) / 2, middle = timeInMap(event.offsetX);

		if (event.offsetY < MAP_HEIGHT)
			timeline.show(middle - half, middle + half);
	});
}

/** @param {TimelineView} timeline */
function steerWheel(timeline) {
	for (const {canvas} of [timeline.head, timeline.body]) {
		canvas.addEventListener("wheel", event => {
			const pixels = event.deltaMode ? 30 : 1;
			const across = event.deltaX || (event.shiftKey ? event.deltaY : 0);

			if (event.ctrlKey || event.metaKey)
				timeline.zoom(Math.exp(Math.max(-1, Math.min(1, event.deltaY * pixels / 200))),
					"steering", timeline.timeAt(event.offsetX));
			else if (Math.abs(across) >= Math.abs(event.deltaY))
				timeline.pan(across * pixels / timeline.view().width);
			else
				return;
			event.preventDefault();
		}, {passive: false});
	}
}

/**
 * Keeps to the time of the slice that is chosen.
 * @param {TimelineView} timeline
 * @param {number} step
 */
function stepRow(timeline, step) {
	const {rows} = timeline, current = chosenLane(), spot = chosenSpot();
	const at = rows.findIndex(row => row.lane === current);
	const {lane} = rows[at < 0 ? 0 : Math.max(0, Math.min(at + step, rows.length - 1))] || {};
	const index = lane && spot ? lane.at((Math.max(spot.start, timeline.from) +
		Math.min(spot.end, timeline.to)) / 2) : -1;

	if (lane)
		go({row: [...lane.place, ...index >= 0 ? [index] : []], span: null}, "stepping");
}

/**
 * @param {TimelineView} timeline
 * @param {number} step
 */
function stepSlice(timeline, step) {
	const lane = chosenLane() || (timeline.rows[0] || {}).lane, spot = chosenSpot();

	if (!lane)
		return;
	const index = spot && spot.index >= 0 ? spot.index + step : Math.min(lane.starts.length - 1,
		lane.find(spot ? spot.start : step > 0 ? timeline.from : timeline.to));

	if (!lane.segments[index])
		return;
	const next = spotOf(lane, index);

	go(next.end > timeline.from && next.start < timeline.to ? choosing(next)
		: revealing(next, [step > 0 ? next.start : next.end]), "stepping");
}

/**
 * @param {TimelineView} timeline
 * @param {boolean} isInRows the arrows, Enter and Space mean other things elsewhere
 * @returns {Object<string, () => any>}
 */
function actionsOfKeys(timeline, isInRows) {
	const spot = chosenSpot(), lane = chosenLane(), {from, to, hasRange} = chosenSelection();
	const [start, end] = spot ? [spot.start, spot.end] : [timeline.from, timeline.to];

	return {
		"w": () => timeline.zoom(0.7, "steering"), "s": () => timeline.zoom(1 / 0.7, "steering"),
		"a": () => timeline.pan(-0.15), "d": () => timeline.pan(0.15),
		"0": () => go({view: null}),
		"f": () => go({view: spot ? viewAround(start, end) : viewAround(from, to)}),
		"m": () => spot && go(selectingSpot(spot)),
		"[": () => go({range: [start, hasRange && to > start ? to : end]}),
		"]": () => go({range: [hasRange && from < end ? from : start, end]}),
		"<": () => {
			const wakeup = spot && wakeupOf(spot);

			if (wakeup && wakeup.from)
				go(revealing(wakeup.from, [wakeup.time]));
		},
		">": () => {
			const [sleep] = spot ? sleepsEndedIn(spot) : [];
			const wakeup = sleep && wakeupEnding(sleep.lane, sleep.index);

			if (wakeup)
				go(revealing(wakeup.to, [wakeup.time, wakeup.to.start]));
		},
		"/": () => timeline.filter.focus(),
		"escape": () => go(spot ? {row: lane ? lane.place : null, span: null}
			: {range: null, threads: null}),
		...isInRows ? {
			arrowup: () => stepRow(timeline, -1), arrowdown: () => stepRow(timeline, 1),
			arrowleft: () => stepSlice(timeline, -1), arrowright: () => stepSlice(timeline, 1),
			"enter": () => lane && toggleThread(lane, true),
			" ": () => lane && go({...toggling(groupOf(lane)), span: null,
				row: lanesOf(groupOf(lane).tracks[0])[0].place}),
		} : {},
	};
}

/** @param {TimelineView} timeline */
function steerKeys(timeline) {
	/** @type {(event: KeyboardEvent) => void} */
	const obey = event => {
		if (!timeline.scroller.isConnected)
			return removeEventListener("keydown", obey);
		if (event.target === timeline.filter && event.key === "Enter")
			return timeline.scroller.focus();
		if (event.target instanceof HTMLInputElement || event.defaultPrevented ||
			(event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph"))
			return;
		const action =
			actionsOfKeys(timeline, event.target === timeline.scroller)[event.key.toLowerCase()];

		if (action) {
			event.preventDefault();
			action();
		}
	};

	addEventListener("keydown", obey);
}

function timelineNotes() {
	const {unknown, omitted, seesAll, tracks} = data.timeline;

	return noteList([
		...unknown ? [`Left blank: ${counted(unknown, "thread state")} that the trace does not ` +
			"show whole, as events were lost or are missing."] : [],
		...omitted ? [`Left out for size: the last ${counted(omitted, "track")}. Choose threads ` +
			"with --comm, --pid or --tgid."] : [],
		...!seesAll && tracks.some(({kind}) => kind === "cpu") ? ["Only some tasks were " +
			"recorded, so a CPU may be busy where it is blank. Record with -a to see all."] : [],
	]);
}

/** The chosen slice, or else the selection. */
function timelinePanel() {
	const node = el("div.panel");
	const kindOfPanel = () => chosenSpot() ? asked("row") + " " + asked("span")
		: SELECTION_KEYS.map(asked).join(" ");
	let shown = "";

	return watch(node, ["row", "span", ...SELECTION_KEYS], () => {
		const spot = chosenSpot();

		if (shown !== kindOfPanel())
			fill(node, spot ? slicePanel(spot) : chosenSelection().isSet && selectionPanel());
		shown = kindOfPanel();
	});
}

function timelinePage() {
	const timeline = new TimelineView();
	const keys = el("details.keys", el("summary", "Keys"), el("table", ...TIMELINE_KEYS.map(
		([key, meaning]) => el("tr", el("td", key), el("td.dim", meaning)))));
	const zoomIn = button(".in", "+", () => timeline.zoom(0.5));
	const zoomOut = button(".out", "−", () => timeline.zoom(2));

	zoomIn.setAttribute("aria-label", "Zoom in");
	zoomOut.setAttribute("aria-label", "Zoom out");
	steerRows(timeline);
	steerAxis(timeline);
	steerWheel(timeline);
	steerKeys(timeline);
	return el("div.page.timeline", card("Timeline", el("span.toolbar",
		groups.some(statesOf) && legend([["var(--running)", "running"],
			["var(--runnable)", "runnable"], ["var(--sleeping)", "asleep"],
			["var(--blocked)", "uninterruptible"]]),
		timeline.status, timeline.filter, zoomIn, zoomOut,
		button("", "Reset zoom", () => go({view: null})), keys),
	timeline.head.canvas, timeline.scroller, timeline.hint, timeline.speech),
	timelinePanel(), timelineNotes());
}
