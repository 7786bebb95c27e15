// The page of the flame graphs: a weight, its functions, and one function's callers and callees.
"use strict";

/**
 * @param {Profile} profile
 * @param {number} index
 */
function functionOf(profile, index) {
	const [name, kind, total, self, count, object, file, line] = profile.functions[index];

	return {name, kind, total, self, count, object: names[object],
		source: names[file] && `${names[file]}:${line}`};
}

/**
 * @param {Profile} profile
 * @param {number} index
 */
function functionLink(profile, index) {
	const {name} = functionOf(profile, index);

	return link(names[name], "flame", data.profiles.indexOf(profile), name);
}

/**
 * Each row's last cell is its function's number.
 * @param {Profile} profile
 * @returns {Table}
 */
function functionTable(profile) {
	const whole = profile.nodes[0][3];
	const rows = profile.functions.map((_, i) => functionOf(profile, i))
		.map((one, i) => [one.self, 100 * one.self / whole, one.total, 100 * one.total / whole,
			names[one.name], one.object || null, i])
		.sort((a, b) => Number(b[0]) - Number(a[0]));

	return {name: "profile", title: `${profile.title} by function`, rows,
		rowCount: profile.functionCount, columns: [
			{name: "self", title: "SELF", type: profile.type, sorts: true},
			{name: "self_percent", title: "%", type: "percent"},
			{name: "total", title: "TOTAL", type: profile.type},
			{name: "total_percent", title: "%", type: "percent"},
			{name: "name", title: "FUNCTION", type: "text"},
			{name: "object", title: "OBJECT", type: "text"},
			{name: "number", title: "", type: "count", hidden: true},
		]};
}

/**
 * @param {Profile} profile
 * @param {number} index
 * @param {"callers" | "callees"} side
 */
function relatives(profile, index, side) {
	const {total, self} = functionOf(profile, index);
	/** @type {[number, Child][]} */
	const parts = profile[side].filter(([of]) => of === index).map(([, other, weight]) =>
		[weight, other < 0 ? el("span.dim", "[outermost]") : functionLink(profile, other)]);

	if (side === "callees" && self)
		parts.push([self, el("span.dim", "[self]")]);
	const rest = parts.reduce((left, [weight]) => left - weight, total);

	parts.sort((a, b) => b[0] - a[0]);
	if (rest > total * 1e-12)
		parts.push([rest, el("span.dim", "[others, too small for this page]")]);
	return el("div." + side, el("h3", side), el("table", ...parts.map(([weight, who]) => el("tr",
		withBar(el("td.number", showCell(profile.type, weight)), weight / total),
		el("td.number", showShare(weight, total)), el("td.text.wide", who)))));
}

/**
 * @param {Profile} profile
 * @param {number} index
 */
function functionCard(profile, index) {
	const one = functionOf(profile, index), whole = profile.nodes[0][3];
	const figure = (/** @type {string} */ title, /** @type {number} */ weight) => el("span",
		title + " ", el("b", showCell(profile.type, weight)), ` ${showShare(weight, whole)}`);

	return card(names[one.name],
		el("span.dim", [one.object, one.source].filter(Boolean).join(" · ")),
		el("p.figures", figure("total", one.total), figure("self", one.self),
			profile.name === "calls" && el("span", counted(one.count, "call"))),
		relatives(profile, index, "callers"), relatives(profile, index, "callees"));
}

/** @param {Profile} profile */
function profileView(profile) {
	const place = data.profiles.indexOf(profile);
	const flame = new Flame(profile, frame => {
		if (frame.kind !== GROUP)
			location.hash = `flame/${place}/${frame.name}`;
	});
	const whole = flame.root.total, matched = el("span.matched.dim"), detail = el("div.function");
	const table = new TableView(functionTable(profile), (row, column) =>
		column.name === "name" && functionLink(profile, Number(row[row.length - 1])));
	const key = [false, true].flatMap(isOff => [USER, KERNEL]
		.filter(kind => flame.frames.some(frame =>
			frame.kind === kind && frame.offCpu * 2 > frame.total === isOff))
		.map(kind => /** @type {[string, string]} */ ([frameColour(kind, isOff, 68),
			(kind === USER ? "user" : "kernel") + (isOff ? ", off the CPU" : "")])));
	const pruned = `Frames of ${showCell(profile.type, profile.threshold)} or less are not ` +
		"drawn. The figures include them.";
	const graph = card(`${profile.title}: ${showCell(profile.type, whole)}`,
		el("span.toolbar", legend(key), matched, searchBox("Search", wanted => {
			const weight = flame.search(wanted);

			fill(matched, wanted && `${profile.threshold ? "at least " : ""}` +
				`${showShare(weight, whole)} matches`);
		}), button("", "Reset zoom", () => flame.zoom(flame.root))),
		el("div.flames", flame.picture.canvas));

	return {
		node: el("div.page", graph, el("div.halves", table.node, detail),
			noteList([...profile.notes, ...profile.threshold ? [pruned] : []])),
		/** @param {number} name NaN for the function with the most weight of its own */
		choose(name) {
			const index = isNaN(name) ? Number((table.table.rows[0] || [-1]).slice(-1)[0])
				: profile.functions.findIndex(one => one[0] === name);

			flame.marked = name;
			flame.picture.redraw();
			fill(detail, index >= 0 ? functionCard(profile, index) : card(names[name], null,
				el("footer", "This page has no figures of this weight for it.")));
		},
	};
}

/** @returns {Page} */
function flamePage() {
	const node = el("div.page"), toolbar = el("div.toolbar"), body = el("div");
	/** @type {Map<Profile, ReturnType<typeof profileView>>} */
	const views = new Map();

	node.append(toolbar, body);
	return {node, visit([place, name]) {
		const profile = data.profiles[Number(place) || 0] || data.profiles[0];
		const view = views.get(profile) || profileView(profile);

		views.set(profile, view);
		fill(toolbar, choices(data.profiles.map((other, i) =>
			[link(other.title, "flame", i, ...name ? [name] : []), other === profile])));
		if (!view.node.parentNode)
			fill(body, view.node);
		view.choose(name ? Number(name) : NaN);
	}};
}
