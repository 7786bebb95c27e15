// The flame graph of one weight, with its root at the top.
"use strict";

const FRAME_HEIGHT = 19;
const [GROUP, USER, KERNEL] = [0, 1, 2];

/**
 * @typedef {{name: number, kind: number, total: number, self: number, offCpu: number,
 *	depth: number, left: number, parent: ?Frame, children: Frame[]}} Frame
 */

/** @param {Profile} profile */
function framesOf(profile) {
	/** @type {Frame[]} */
	const path = [];

	return profile.nodes.map(([depth, name, kind, total, self, offCpu]) => {
		const parent = depth ? path[depth - 1] : null;
		const elder = parent && parent.children[parent.children.length - 1];
		const left = elder ? elder.left + elder.total : parent ? parent.left : 0;

		path[depth] = {name, kind, total, self, offCpu, depth, left, parent, children: []};
		if (parent)
			parent.children.push(path[depth]);
		return path[depth];
	});
}

/**
 * Warm on the CPU and cool off it.
 * @param {number} kind
 * @param {boolean} isOffCpu
 * @param {number} lightness
 * @param {number} variation from -1 to 1
 */
function frameColour(kind, isOffCpu, lightness, variation = 0) {
	const hue = kind === KERNEL ? (isOffCpu ? 255 : 44) : (isOffCpu ? 203 : 16);
	const lift = kind === KERNEL && isOffCpu ? 8 : 0;

	if (kind !== USER && kind !== KERNEL)
		return `hsl(220 10% ${lightness + (kind === GROUP ? 4 : 10)}%)`;
	return `hsl(${hue + 6 * variation} ${lightness + 10}% ${lightness + lift + 4 * variation}%)`;
}

class Flame {
	/**
	 * @param {Profile} profile
	 * @param {(frame: Frame) => void} onPick
	 */
	constructor(profile, onPick) {
		this.profile = profile;
		this.frames = framesOf(profile);
		this.root = this.focus = this.frames[0];
		this.wanted = "";
		this.marked = -1;
		/** @type {{frame: Frame, x: number, width: number}[]} */
		this.boxes = [];
		this.picture = new Picture((pen, theme) => this.paint(pen, theme));
		this.picture.canvas.className = "flame";
		this.picture.canvas.onmousemove = event =>
			showTooltip(event, this.describe(this.at(event)));
		this.picture.canvas.onclick = event => {
			const frame = this.at(event);

			if (frame) {
				this.zoom(frame);
				onPick(frame);
			}
		};
	}

	/** @param {Frame} frame */
	zoom(frame) {
		this.focus = frame;
		this.picture.redraw();
	}

	/** @param {Frame} frame */
	matches(frame) {
		return frame.depth > 0 && names[frame.name].toLowerCase().includes(this.wanted);
	}

	/**
	 * @param {string} wanted
	 * @returns {number} the weight of the stacks that match, each counted once
	 */
	search(wanted) {
		let total = 0, within = Infinity;

		this.wanted = wanted;
		this.picture.redraw();
		for (const frame of this.frames) {
			if (frame.depth > within)
				continue;
			within = this.matches(frame) ? frame.depth : Infinity;
			total += within === Infinity ? 0 : frame.total;
		}
		return total;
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
			...frame.offCpu && frame.offCpu < frame.total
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

		this.picture.begin((depth + 1) * FRAME_HEIGHT, theme);
		for (const {frame, x, width} of this.boxes) {
			const y = frame.depth * FRAME_HEIGHT, name = names[frame.name];
			const isFaded = this.wanted ? !this.matches(frame) : frame.depth < this.focus.depth;

			pen.globalAlpha = isFaded ? 0.35 : 1;
			pen.fillStyle = frameColour(frame.kind, frame.offCpu * 2 > frame.total, theme.lightness,
				hashOf(name) % 200 / 100 - 1);
			pen.fillRect(x, y, width > 2 ? width - 1 : width, FRAME_HEIGHT - 1);
			pen.globalAlpha = 1;
			pen.fillStyle = isFaded ? theme.text : theme.ink;
			writeFitted(pen, name, x + 4, y + FRAME_HEIGHT / 2, width - 8);
			if (frame.name === this.marked && frame.kind !== GROUP && width > 3) {
				pen.strokeStyle = theme.text;
				pen.strokeRect(x + 0.5, y + 0.5, width - 2, FRAME_HEIGHT - 2);
			}
		}
	}
}
