// One level of a track: finding its segments, drawing them and describing them.
"use strict";

const nameHues = names.map(name => hashOf(name) % HUES.length);
const [RUNNING, RUNNABLE, ASLEEP, UNINTERRUPTIBLE, SUMMED] = [0, 1, 2, 3, 4];
const nameStates = names.map(name => name === "Running" ? RUNNING
	: name.startsWith("Runnable") ? RUNNABLE
		: name.startsWith("Uninterruptible") ? UNINTERRUPTIBLE : ASLEEP);
/** In place of remarks or a stack for which the page had no room. */
const LEFT_OUT = -2;
const trackNumbers = new Map(data.timeline.tracks.map((track, i) => [track, i]));

/** @typedef {{from: number, to: number, left: number, width: number}} Viewport */

class Lane {
	/**
	 * @param {Track} track
	 * @param {number} depth
	 */
	constructor(track, depth) {
		const segments = track.lanes[depth];
		let end = 0;

		this.track = track;
		this.place = [trackNumbers.get(track) || 0, depth];
		this.segments = segments;
		this.starts = segments.map(([gap, length]) => (end += gap + length) - length);
	}

	/** @param {number} index */
	end(index) {
		return this.starts[index] + this.segments[index][1];
	}

	/** @param {number} index */
	name(index) {
		return names[this.segments[index][2]];
	}

	/**
	 * SUMMED for anything but one state of a thread.
	 * @param {number} index
	 */
	state(index) {
		const [, , name, count = 1] = this.segments[index] || [0, 0, 0, 0];

		return this.track.kind === "state" && count === 1 ? nameStates[name] : SUMMED;
	}

	/**
	 * Per mille running and runnable. A slice that is no state counts as running.
	 * @param {number[]} segment
	 */
	shares(segment) {
		const state = this.track.kind === "state" ? nameStates[segment[2]] : RUNNING;

		return segment[3] > 1 ? [segment[4], segment[5]]
			: [state === RUNNING ? 1000 : 0, state === RUNNABLE ? 1000 : 0];
	}

	/** @param {number} index may be -1 */
	remarks(index) {
		const [, , , count, number] = this.track.kind !== "counter" && this.segments[index] || [];
		const [place, waker, pid = 0, stack = -1, wakerStack = -1, ...details] =
			count === 1 && data.timeline.remarks[number] || [];

		return {place: names[place] || "", waker: names[waker] || "", pid: Number(pid),
			stack: Number(stack), wakerStack: Number(wakerStack), details: details.map(String),
			isLeftOut: count === 1 && number === LEFT_OUT};
	}

	/**
	 * The segment that holds a time, or -1.
	 * @param {number} time
	 */
	at(time) {
		const index = this.find(time);

		return this.starts[index] <= time ? index : -1;
	}

	/**
	 * The first segment that does not end before a time.
	 * @param {number} time
	 */
	find(time) {
		let low = 0;

		for (let high = this.starts.length; low < high;) {
			const middle = (low + high) >>> 1;

			if (this.end(middle) < time)
				low = middle + 1;
			else
				high = middle;
		}
		return low;
	}

	/**
	 * The segment at a time, or else one within `slack` of it; -1 if there is none.
	 * @param {number} time
	 * @param {number} slack
	 */
	near(time, slack) {
		const at = this.find(time);

		if (this.track.kind === "counter")
			return this.starts[at] <= time ? at : at - 1;
		if (this.starts[at] <= time + slack)
			return at;
		return at && this.end(at - 1) >= time - slack ? at - 1 : -1;
	}

	/**
	 * Adds a segment's time to each column that it touches, as a share of that column.
	 * @param {Float32Array} columns
	 * @param {number} from in columns
	 * @param {number} to
	 * @param {number} perMille
	 */
	static spread(columns, from, to, perMille) {
		for (let x = Math.max(0, Math.floor(from)); perMille && x < to && x < columns.length; x++)
			columns[x] += (Math.min(to, x + 1) - Math.max(from, x)) * perMille / 1000;
	}

	/**
	 * @param {Viewport} view
	 * @param {(segment: number[], from: number, to: number) => void} each gets columns
	 */
	within(view, each) {
		const scale = view.width / (view.to - view.from);

		for (let i = this.find(view.from); this.starts[i] <= view.to; i++)
			each(this.segments[i], (this.starts[i] - view.from) * scale,
				(this.end(i) - view.from) * scale);
	}

	/**
	 * @param {number[]} segment
	 * @param {Theme} theme
	 */
	colour([, , name], theme) {
		if (this.track.kind === "losses")
			return theme.alert;
		if (this.track.kind !== "state")
			return theme.slices[nameHues[name]];
		return [theme.running, theme.runnable, theme.sleeping, theme.blocked][nameStates[name]];
	}

	/**
	 * Wide slices are boxes. The rest become bars, as high as their share of the time.
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 * @param {Viewport} view
	 * @param {number} y
	 * @param {number} height
	 */
	paint(pen, theme, view, y, height) {
		if (this.track.kind === "counter")
			return this.paintCounter(pen, theme, view, y, height);
		const width = Math.ceil(view.width), isState = this.track.kind === "state";
		const running = new Float32Array(width), runnable = new Float32Array(width);
		/** @type {number[][]} */
		const heaviest = new Array(width);

		this.within(view, (segment, from, to) => {
			const [, length, , count = 1] = segment, [runs, waits] = this.shares(segment);

			if (count === 1 && to - from >= 1.5)
				return this.paintBox(pen, theme, segment, view.left + Math.max(from, 0),
					view.left + Math.min(to, width), y, height);
			Lane.spread(running, from, to, runs);
			Lane.spread(runnable, from, to, waits);
			for (let x = Math.max(0, Math.floor(from)); x <= to && x < width; x++)
				if (!heaviest[x] || heaviest[x][1] < length)
					heaviest[x] = segment;
		});
		const least = ["events", "samples", "losses"].includes(this.track.kind) ? height : 3;
		/** @type {(tint: (of: number[]) => string, shareAt: (x: number) => number) => void} */
		const bars = (tint, shareAt) => {
			let current = "";

			heaviest.forEach((segment, x) => {
				const size = Math.max(least, Math.min(1, shareAt(x)) * height);
				const colour = tint(segment);

				// Setting a colour costs more than a bar.
				if (colour !== current)
					pen.fillStyle = current = colour;
				if (!isState || shareAt(x))
					pen.fillRect(view.left + x, y + height - size, 1, size);
			});
		};

		if (!isState)
			return bars(segment => this.colour(segment, theme), x => running[x]);
		bars(() => theme.sleeping, () => 1);
		bars(() => theme.runnable, x => runnable[x] && running[x] + runnable[x]);
		bars(() => theme.running, x => running[x]);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 * @param {number[]} segment
	 * @param {number} left
	 * @param {number} right
	 * @param {number} y
	 * @param {number} height
	 */
	paintBox(pen, theme, segment, left, right, y, height) {
		const colour = this.colour(segment, theme), [, , name, , remarks] = segment;
		const [place = -1] = data.timeline.remarks[remarks] || [];
		const isAsleep = colour === theme.sleeping;

		pen.fillStyle = colour;
		pen.fillRect(left, y, right - left - (right - left > 4 ? 0.5 : 0), height);
		pen.fillStyle = isAsleep ? theme.dim : colour === theme.alert ? theme.card : theme.ink;
		// A state's colour says what its name would, and where it waited says more.
		if (this.track.kind !== "state" || (place >= 0 && right - left > 50))
			writeFitted(pen, names[this.track.kind === "state" ? place : name], left + 4,
				y + height / 2 + 1, right - left - 8);
	}

	/** The lowest and the highest value of a counter, with zero. */
	range() {
		return this.segments.reduce(([least, most], [, , last, low = last, high = last]) =>
			[Math.min(least, low), Math.max(most, high)], [0, 0]);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 * @param {Viewport} view
	 * @param {number} y
	 * @param {number} height
	 */
	paintCounter(pen, theme, view, y, height) {
		const [least, most] = this.range(), scale = view.width / (view.to - view.from);
		const tops = new Float64Array(Math.ceil(view.width)).fill(-Infinity);
		const raise = (/** @type {number} */ from, /** @type {number} */ to, value = 0) => {
			const last = Math.min((to - view.from) * scale, tops.length - 1);

			for (let x = Math.max(0, Math.floor((from - view.from) * scale)); x <= last; x++)
				tops[x] = Math.max(tops[x], value);
		};

		for (let i = Math.max(0, this.find(view.from) - 1); this.starts[i] <= view.to; i++) {
			const [, , last, , high = last] = this.segments[i];

			raise(this.starts[i], this.end(i), high);
			raise(this.end(i), i + 1 < this.starts.length ? this.starts[i + 1] : Infinity, last);
		}
		pen.fillStyle = theme.slices[0];
		tops.forEach((value, x) => {
			const size = Math.max(1, (value - least) / (most - least || 1) * height);

			if (value > -Infinity)
				pen.fillRect(view.left + x, y + height - size, 1, size);
		});
	}

	/** @param {number} index */
	describe(index) {
		const segment = this.segments[index], {kind} = this.track;
		const [, length, name, count = 1, runs = 0, waits = 0] = segment;
		const {place, waker} = this.remarks(index);
		const when = (length ? `${showDuration(length)} from ` : "At ") +
			showTime(this.starts[index]);

		if (kind === "counter")
			return [`${this.track.name}: ${segment[2]}`, when,
				...segment.length > 3 ? [`Between ${segment[3]} and ${segment[4]}`] : []];
		if (count === 1)
			return [names[name], when,
				...place ? [(this.state(index) === RUNNING ? "On " : "In ") + place] : [],
				...waker ? [`Woken by ${waker}`] : []];
		return [`${showCount(count)} summed up`, when,
			...kind === "state" ? [`Running ${runs / 10}%, runnable ${waits / 10}%`]
				: [`Among them ${names[name]}`, ...runs ? [`Covering ${runs / 10}%`] : []]];
	}
}

/** @type {Map<Track, Lane[]>} */
const decodedLanes = new Map();

/** @param {Track} track */
function lanesOf(track) {
	const lanes = decodedLanes.get(track) || track.lanes.map((_, i) => new Lane(track, i));

	decodedLanes.set(track, lanes);
	return lanes;
}

/**
 * Tints the times at which anything may be missing. A lost stack breaks no slice.
 * @param {CanvasRenderingContext2D} pen
 * @param {Theme} theme
 * @param {Viewport} view
 * @param {number} height
 */
function paintLosses(pen, theme, view, height) {
	const lost = new Float32Array(Math.ceil(view.width));

	for (const track of data.timeline.tracks.filter(({kind}) => kind === "losses"))
		for (const lane of lanesOf(track))
			lane.within(view, ([, , name], from, to) =>
				Lane.spread(lost, from, to + 1, names[name].includes("stacks") ? 0 : 1000));
	pen.fillStyle = theme.alert;
	pen.globalAlpha = 0.12;
	lost.forEach((share, x) => share && pen.fillRect(view.left + x, 0, 1, height));
	pen.globalAlpha = 1;
}

/** How many CPUs are in use over the whole time; without switches, where anything happens. */
class Activity {
	constructor() {
		const {tracks, seesAll} = data.timeline, cpus = tracks.filter(({kind}) => kind === "cpu");

		this.isOfCpus = cpus.length > 0;
		this.tracks = this.isOfCpus ? cpus
			: tracks.filter(({kind}) => kind !== "counter" && kind !== "losses");
		this.title = !this.isOfCpus ? "Activity"
			: seesAll ? "CPUs in use" : "CPUs in use by these tasks";
		this.columns = new Float32Array(0);
		this.top = 1;
	}

	/** @param {Viewport} view */
	measure(view) {
		const columns = this.columns = new Float32Array(Math.ceil(view.width));

		for (const track of this.tracks)
			lanesOf(track)[0].within(view, ([, , , count = 1, runs = 1000], from, to) => {
				const width = Math.max(1, to - from);

				if (this.isOfCpus)
					Lane.spread(columns, from, to, count > 1 ? runs : 1000);
				else
					Lane.spread(columns, from, from + width, 1000 * count / width);
			});
		this.top = Math.max(this.isOfCpus ? 1 : 0, ...columns);
		this.top = this.isOfCpus ? Math.ceil(this.top - 0.01) : this.top;
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Theme} theme
	 * @param {Viewport} view
	 * @param {number} height
	 */
	paint(pen, theme, view, height) {
		if (this.columns.length !== Math.ceil(view.width))
			this.measure(view);
		pen.fillStyle = theme.stripe;
		pen.fillRect(view.left, 0, view.width, height);
		pen.fillStyle = theme.running;
		this.columns.forEach((value, x) => {
			const size = value && Math.max(1, Math.min(1, value / this.top) * height);

			pen.fillRect(view.left + x, height - size, 1, size);
		});
		paintLosses(pen, theme, view, height);
	}
}
