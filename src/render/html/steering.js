// The page of the timeline, and what its mouse and keys do.
"use strict";

/**
 * Calls back with the pointer's x as it is dragged, and last with `isDone`.
 * @param {HTMLElement} node
 * @param {(x: number, start: PointerEvent, isDone: boolean) => void} drag
 */
function onDrag(node, drag) {
	node.onpointerdown = start => {
		const x = start.offsetX - start.clientX;

		if (start.button)
			return;
		node.setPointerCapture(start.pointerId);
		node.onpointermove = event => drag(x + event.clientX, start, false);
		node.onpointerup = node.onpointercancel = event => {
			node.onpointermove = node.onpointerup = node.onpointercancel = null;
			drag(x + event.clientX, start, true);
		};
	};
}

/** @param {TimelineView} timeline */
function steerRows(timeline) {
	const {canvas} = timeline.body;
	let held = NaN;

	canvas.onmousemove = event => {
		const {row, isLabel, index} = timeline.at(event);

		canvas.style.cursor = isLabel ? "pointer" : "";
		showTooltip(event, !row || event.buttons ? [] : isLabel ? [row.group.title]
			: index >= 0 ? row.lane.describe(index) : []);
	};
	canvas.onclick = event => {
		const {row, isLabel} = timeline.at(event);

		if (row && isLabel) {
			row.group.isOpen = !row.group.isOpen;
			timeline.layOut();
		}
	};
	canvas.ondblclick = event => {
		const {row, index} = timeline.at(event);

		if (row && index >= 0)
			timeline.visit(row.lane.starts[index], row.lane.end(index), 0);
	};
	canvas.addEventListener("wheel", event => {
		if (event.ctrlKey || event.metaKey)
			timeline.zoom(Math.exp(Math.max(-1, Math.min(1, event.deltaY / 200))),
				timeline.timeAt(event.offsetX));
		else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
			timeline.pan(event.deltaX / timeline.view().width);
		else
			return;
		event.preventDefault();
	}, {passive: false});
	onDrag(canvas, (x, start, isDone) => {
		timeline.pan(((isNaN(held) ? start.offsetX : held) - x) / timeline.view().width);
		held = isDone ? NaN : x;
	});
}

/** @param {TimelineView} timeline */
function steerAxis(timeline) {
	onDrag(timeline.head.canvas, (x, start, isDone) => {
		const isMap = start.offsetY < MAP_HEIGHT, half = (timeline.to - timeline.from) / 2;
		const view = isMap ? timeline.view(timeline.first, timeline.last) : timeline.view();
		const [from, to] = [start.offsetX, x].sort((a, b) => a - b)
			.map(place => timeline.timeAt(place, view));

		timeline.marked = isDone || isMap ? [] : [from, to];
		if (Math.abs(x - start.offsetX) > 3 && (isDone || isMap))
			timeline.show(from, to);
		else if (isMap && isDone)
			timeline.show(from - half, from + half);
		timeline.body.redraw();
	});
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

/** @returns {Page} */
function timelinePage() {
	const timeline = new TimelineView();
	const states = data.timeline.tracks.some(({kind}) => kind === "state");
	const node = el("div.page.timeline", card("Timeline", el("span.toolbar",
		states && legend([["var(--running)", "running"], ["var(--runnable)", "runnable"],
			["var(--sleeping)", "asleep"], ["var(--blocked)", "uninterruptible"]]),
		timeline.status,
		searchBox("Filter tracks", wanted => {
			timeline.wanted = wanted;
			timeline.layOut();
		}),
		button(".in", "+", () => timeline.zoom(0.5)), button(".out", "−", () => timeline.zoom(2)),
		button("", "Reset zoom", () => timeline.show(timeline.first, timeline.last))),
	timeline.head.canvas, timeline.scroller, timeline.hint), timelineNotes());

	steerRows(timeline);
	steerAxis(timeline);
	new ResizeObserver(() => timeline.body.redraw()).observe(timeline.scroller);
	addEventListener("keydown", event => {
		if (!node.isConnected || event.target instanceof HTMLInputElement || event.ctrlKey ||
			event.metaKey)
			return;
		if (event.key === "w" || event.key === "s")
			timeline.zoom(event.key === "w" ? 0.7 : 1 / 0.7);
		else if (event.key === "a" || event.key === "d")
			timeline.pan(event.key === "a" ? -0.15 : 0.15);
	});
	return {node, visit([from, to, pid]) {
		if (to)
			timeline.visit(Number(from) || 0, Number(to) || 0, Number(pid));
		timeline.body.redraw();
	}};
}
