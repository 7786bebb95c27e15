// The flame graph of one weight, with its root at the top.
"use strict";

const FRAME_HEIGHT = 19;
const [GROUP, USER, KERNEL] = [0, 1, 2];
const NO_CODE = 4;

/**
 * `number` is its place among the nodes of the whole trace.
 * @typedef {{number: number, name: number, kind: number, total: number, self: number,
 *	offCpu: number, depth: number, left: number, parent: ?Frame, children: Frame[]}} Frame
 */

/** @param {Profile} profile */
function framesOf(profile) {
	/** @type {Frame[]} */
	const path = [];

	return profile.nodes.map(([depth, name, kind, total, self, offCpu, number], i) => {
		const parent = depth ? path[depth - 1] : null;
		const elder = parent && parent.children[parent.children.length - 1];
		const left = elder ? elder.left + elder.total : parent ? parent.left : 0;

		path[depth] = {number: profile.whole ? number : i, name, kind, total, self, offCpu, depth,
			left, parent, children: []};
		if (parent)
			parent.children.push(path[depth]);
		return path[depth];
	});
}

/**
 * Its place among the report's paints.
 * @param {Frame} frame
 */
function paintOf({kind, offCpu, total}) {
	return kind !== USER && kind !== KERNEL ? NO_CODE : kind - USER + (offCpu * 2 > total ? 2 : 0);
}

/**
 * @param {number} paint
 * @param {number} shade from 0 to 1
 */
function colourOf(paint, shade) {
	const {from, to} = data.paints[paint];

	return `rgb(${from.map((part, i) => Math.trunc(part + (to[i] - part) * shade)).join(", ")})`;
}

/** @type {number[]} */
const nameShades = [];

/**
 * As flame_paint.c has it, so that a function looks the same in the SVG.
 * @param {number} name
 */
function shadeOf(name) {
	if (nameShades[name] === undefined)
		nameShades[name] = (new TextEncoder().encode(data.names[name])
			.reduce((hash, byte) => Math.imul(hash + byte, 0x9e3779b1), 0) >>> 24) / 255;
	return nameShades[name];
}

class Flame {
	/** @param {Profile} profile */
	constructor(profile) {
		this.profile = profile;
		this.frames = framesOf(profile);
		this.root = this.focus = this.cursor = this.frames[0];
		/** @type {Set<Frame> | undefined} */
		this.matching = undefined;
		/** @type {{frame: Frame, x: number, width: number}[]} */
		this.boxes = [];
		this.picture = new Picture((pen, theme) => this.paint(pen, theme));
		this.node = focusable(el("div.flames", this.picture.canvas), "The flame graph's frames");
		this.caption = el("footer");
		this.caption.setAttribute("aria-live", "polite");
		this.picture.canvas.className = "flame";
		this.picture.canvas.onmousemove = event =>
			showTooltip(event, this.describe(this.at(event)));
		this.picture.canvas.onclick = event => this.pick(this.at(event));
		this.node.onkeydown = event => this.obey(event);
		this.node.onfocus = this.node.onblur = () => this.point(this.cursor);
		watch(this.node, ["zoom", "function"], () => {
			const [number] = askedNumbers("zoom");

			this.focus = this.frames.find(frame => frame.number === number) || this.root;
			this.point(this.focus);
		});
	}

	/** @param {Frame} [frame] */
	pick(frame) {
		if (frame)
			go({weight: this.profile.name, zoom: frame.number || null,
				...frame.kind === GROUP ? {} : {function: frame.name}});
	}

	/** @param {Frame} frame */
	point(frame) {
		this.cursor = frame;
		fill(this.caption, this.node.matches(":focus-visible") &&
			`${this.describe(frame).join(" · ")}. Arrows move, Enter zooms, and Escape zooms out.`);
		this.picture.redraw();
	}

	/** @param {KeyboardEvent} event */
	obey(event) {
		const {cursor, node} = this, drawn = new Set(this.boxes.map(({frame}) => frame));
		const row = this.boxes.filter(({frame}) => frame.depth === cursor.depth)
			.sort((a, b) => a.x - b.x).map(({frame}) => frame);
		const next = new Map([["ArrowUp", cursor.parent],
			["ArrowDown", cursor.children.find(child => drawn.has(child))],
			["ArrowLeft", row[row.indexOf(cursor) - 1]],
			["ArrowRight", row[row.indexOf(cursor) + 1]]]);

		if (event.altKey || event.metaKey)
			return;
		if (event.key === "Enter" || (event.key === "Escape" && this.focus.depth))
			this.pick(event.key === "Enter" ? cursor : this.root);
		else if (next.has(event.key))
			this.point(next.get(event.key) || cursor);
		else
			return;
		event.preventDefault();
		node.scrollTop = Math.max((this.cursor.depth + 1) * FRAME_HEIGHT - node.clientHeight,
			Math.min(node.scrollTop, this.cursor.depth * FRAME_HEIGHT));
	}

	/**
	 * @param {string} text
	 * @returns {number} the weight of the stacks that match, each counted once
	 */
	search(text) {
		const thread = threadNamed(text.trim().toLowerCase()), matches = matcher(text);
		const objects = new Map(this.profile.functions.map(one => [one[0], names[one[5]]]));
		let total = 0, within = Infinity;

		this.picture.redraw();
		this.matching = !text.trim() ? undefined : new Set(this.frames.filter(frame =>
			frame.depth && matches(names[frame.name], objects.get(frame.name) || "")));
		for (const frame of this.matching ? this.frames : []) {
			if (frame.depth > within)
				continue;
			within = this.matching && this.matching.has(frame) ? frame.depth : Infinity;
			total += within === Infinity ? 0 : frame.total;
		}
		return total || (thread ? this.searchThread(thread) : 0);
	}

	/**
	 * Threads of one name share their frames.
	 * @param {Group} thread
	 */
	searchThread(thread) {
		const selection = chosenSelection();

		if (selection.threads.length && !selection.threads.includes(thread))
			return 0;
		const {nodes} = narrowed(this.profile.whole || this.profile,
			{...selection, threads: [thread], isSet: true});
		const numbers = new Set(nodes.map(node => node[6]));

		this.matching = new Set(this.frames.filter(frame => numbers.has(frame.number)));
		return nodes[0][3];
	}

	/** @param {MouseEvent} event */
	at(event) {
		const depth = Math.floor(event.offsetY / FRAME_HEIGHT);
		const box = this.boxes.find(({frame, x, width}) =>
			frame.depth === depth && x <= event.offsetX && event.offsetX < x + width);

		return box && box.frame;
	}

	/** @param {Frame} [frame] */
	describe(frame) {
		const amount = (/** @type {number} */ weight) =>
			`${showCell(this.profile.type, weight)} (${showShare(weight, this.root.total)})`;

		return !frame ? [] : [
			names[frame.name] + (frame.kind === KERNEL ? "  [kernel]" : ""),
			`Total ${amount(frame.total)}`,
			...frame.self ? [`Self ${amount(frame.self)}`] : [],
			...frame.offCpu && frame.offCpu < frame.total && !this.profile.whole
				? [`Off the CPU ${amount(frame.offCpu)}`] : [],
		];
	}

	layOut() {
		const {focus} = this, scale = this.picture.width / focus.total, pending = [focus];

		this.boxes = [];
		for (let frame = focus.parent; frame; frame = frame.parent)
			this.boxes.push({frame, x: 0, width: this.picture.width});
		for (let frame; (frame = pending.pop());) {
			this.boxes.push({frame,
				x: (frame.left - focus.left) * scale, width: frame.total * scale});
			for (const child of frame.children)
				if (child.total * scale >= 0.5)
					pending.push(child);
		}
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 */
	paint(pen, theme) {
		this.layOut();
		const depth = this.boxes.reduce((most, box) => Math.max(most, box.frame.depth), 0);
		const [marked] = askedNumbers("function");
		const cursor = this.node.matches(":focus-visible") && this.cursor;

		this.picture.begin((depth + 1) * FRAME_HEIGHT, theme);
		for (const {frame, x, width} of this.boxes) {
			const y = frame.depth * FRAME_HEIGHT;
			const isFaded =
				this.matching ? !this.matching.has(frame) : frame.depth < this.focus.depth;

			pen.globalAlpha = isFaded ? 0.3 : 1;
			pen.fillStyle = colourOf(paintOf(frame), shadeOf(frame.name));
			pen.fillRect(x, y, width > 2 ? width - 1 : width, FRAME_HEIGHT - 1);
			pen.globalAlpha = 1;
			pen.fillStyle = isFaded ? theme.text : theme.ink;
			writeFitted(pen, names[frame.name], x + 4, y + FRAME_HEIGHT / 2, width - 8);
			pen.strokeStyle = frame === cursor ? theme.accent : theme.ink;
			pen.lineWidth = frame === cursor ? 3 : 1;
			if (frame === cursor || (frame.name === marked && frame.kind !== GROUP && width > 3))
				pen.strokeRect(x + 0.5, y + 0.5, Math.max(1, width - 2), FRAME_HEIGHT - 2);
		}
	}
}
