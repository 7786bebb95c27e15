// The profile of a selection, made from the dates of the whole one.
"use strict";

/**
 * By node, its own weight in the selection and then that of its callees that are not drawn.
 * @param {Profile} profile
 * @param {Selected} selection
 */
function weightsWithin(profile, {from, to, hasRange, threads}) {
	const weights = new Float64Array(2 * profile.nodes.length);
	const tasks = new Set(threads.map(({task}) => task));
	let estimated = 0, undated = profile.nodes[0][3];

	for (const [place, task, start, length, amount, isMerged] of profile.dates) {
		const inside = Math.min(to, start + length) - Math.max(from, start);
		const share = !hasRange ? 1 : inside < 0 ? 0 : length ? inside / length : 1;

		undated -= amount;
		if (tasks.size && !tasks.has(task))
			continue;
		weights[place] += share * amount;
		estimated += isMerged && share < 1 ? share * amount : 0;
	}
	return {weights, estimated, undated};
}

/**
 * As result/relations.c does for the whole: a function's caller is that of its outermost frame,
 * and its callee that of its innermost.
 * @param {Profile} profile
 * @param {number[][]} nodes
 */
function relationsOf(profile, nodes) {
	const known = new Map(profile.functions.map(one => [one[0], one]));
	/** @type {Map<number, {index: number, row: number[], innermost: number}>} */
	const functions = new Map();
	/** @type {{index: number, leave: () => void}[]} */
	const path = [];
	/** @type {Map<string, number[]>[]} */
	const [callers, callees] = [new Map(), new Map()];
	/** @type {(side: Map<string, number[]>, of: number, other: number, weight: number) => any} */
	const relate = (side, of, other, weight) => side.set(`${of} ${other}`,
		[of, other, weight + (side.get(`${of} ${other}`) || [0, 0, 0])[2]]);

	for (const [depth, name, kind, total, self] of nodes) {
		path.splice(depth).reverse().forEach(step => step.leave());
		if (kind === GROUP) {
			path.push({index: -1, leave() {}});
			continue;
		}
		const one = functions.get(name) || {index: functions.size, innermost: 0,
			row: [name, kind, 0, 0, 0, ...(known.get(name) || []).slice(5)]};
		const outer = one.innermost, caller = path[depth - 1].index;

		functions.set(name, one);
		path.push({index: one.index, leave: () => one.innermost = outer});
		one.row[2] += outer ? 0 : total;
		one.row[3] += self;
		one.innermost = depth;
		if (caller >= 0)
			relate(callees, caller, one.index, total);
		if (outer)
			relate(callees, one.index, path[outer + 1].index, -total);
		else
			relate(callers, one.index, caller, total);
	}
	return {functions: [...functions.values()].map(({row}) => row), functionCount: functions.size,
		callers: [...callers.values()],
		callees: [...callees.values()].filter(one => one[2] >= 0.5)};
}

/**
 * Whether the profile has left out time of these threads, which `--pid` might have kept.
 * @param {Profile} profile
 * @param {Group[]} threads
 */
function lacksTimeOf(profile, threads) {
	if (threads.some(({tracks}) => tracks[0].isOwn))
		return true;
	if (!/^(wall|offcpu|offwake)$/.test(profile.name) ||
		!profile.notes.some(note => note.startsWith("Left out")))
		return false;
	/** @type {Map<number, number>} */
	const weights = new Map();

	for (const [, task, , , amount] of profile.dates)
		weights.set(task, (weights.get(task) || 0) + amount);
	return threads.some(thread => {
		const states = statesOf(thread), all = {from: FIRST_TIME, to: LAST_TIME};
		const {running = 0, runnable = 0, asleep = 0} = states ? timesOf(states, all) : {};

		return (weights.get(thread.task) || 0) <
			0.99 * (runnable + asleep + (profile.name === "wall" ? running : 0));
	});
}

/**
 * @param {Profile} profile
 * @param {Selected} selection
 * @returns {Profile}
 */
function narrowed(profile, selection) {
	if (!selection.isSet)
		return profile;
	const {weights, estimated, undated} = weightsWithin(profile, selection);
	const nodes = [], below = [0];

	// Backwards, a node comes right after all that it calls.
	for (let i = profile.nodes.length; i--;) {
		const [depth, name, kind, whole, , offCpu] = profile.nodes[i];
		const total = weights[2 * i] + weights[2 * i + 1] + (below[depth + 1] || 0);

		below[depth + 1] = 0;
		below[depth] = (below[depth] || 0) + total;
		if (total || !depth)
			nodes.push([depth, name, kind, total, weights[2 * i], total * offCpu / whole, i]);
	}
	nodes.reverse();
	const amount = (/** @type {number} */ weight) => showCell(profile.type, weight);

	return {...profile, nodes, ...relationsOf(profile, nodes), whole: profile,
		doubts: [
			...lacksTimeOf(profile, selection.threads) ? ["This lacks time of the selected " +
				"threads: the graphs leave out ktr's own threads, kernel threads without work, " +
				"and the sleeps of bystanders."] : [],
			...selection.hasRange && /^(wall|critical)(:|$)/.test(profile.name) ? ["Time on a " +
				"CPU is placed by its samples, so a range's share of it is an estimate."] : [],
			...estimated ? [`${amount(estimated)} of this is an estimate, since the page does ` +
				"not have each moment at the ends of the range."] : [],
			...undated >= 1 ? [`No selection has ${amount(undated)} of the whole, as the page ` +
				"lacks its threads and times."] : []]};
}
