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
 * @returns {Changes}
 */
function weighing({name}) {
	return {tab: "flame", weight: name, ...asked("weight") === name ? {} : {zoom: null}};
}

/**
 * @param {Profile} profile
 * @param {number} index
 */
function functionLink(profile, index) {
	const {name} = functionOf(profile, index);

	return link(names[name], {...weighing(profile), function: name});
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
	if (rest >= 0.5 && rest > total * 1e-12)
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
			profile.name === "calls" && !profile.whole && el("span", counted(one.count, "call"))),
		relatives(profile, index, "callers"), relatives(profile, index, "callees"));
}

/** @param {Profile} profile */
function flameCard(profile) {
	const whole = profile.nodes[0][3];
	const doubts = (profile.doubts || []).map(one => el("footer", one));

	if (!whole)
		return card(profile.title, null, el("footer", "The graph has nothing in the selection."),
			...doubts);
	const flame = new Flame(profile), paints = new Set(flame.frames.map(paintOf));
	const key = data.paints.flatMap(({meaning}, paint) => meaning && paints.has(paint)
		? [/** @type {[string, string]} */ ([colourOf(paint, 0.5), meaning])] : []);
	const matched = region("span.matched.dim", ["search"], () => {
		const weight = flame.search(asked("search"));

		return [wantedIn("search") &&
			`${profile.threshold ? "at least " : ""}${showShare(weight, whole)} matches`];
	});

	return card(`${profile.title}${profile.whole ? " of the selection" : ""}: ` +
		showCell(profile.type, whole),
	el("span.toolbar", legend(key), matched, searchBox("Search", "search"),
		button("", "Reset zoom", () => go({zoom: null})),
		asked("tab") !== "flame" && link("Functions", () => weighing(profile))),
	flame.node, flame.caption, ...doubts);
}

/** @param {Profile} profile */
function notesOf({notes, whole}) {
	return notes.map(note => whole ? `In the whole trace: ${note}` : note);
}

/** @param {Profile} profile */
function profileView(profile) {
	const table = new TableView(functionTable(profile), {makeCell: (row, column) =>
		column.name === "name" && functionLink(profile, Number(row[row.length - 1]))});
	const detail = region("div.function", ["function"], () => {
		const [name] = askedNumbers("function"), [heaviest = [-1]] = table.table.rows;
		const index = names[name] === undefined ? Number(heaviest[heaviest.length - 1])
			: profile.functions.findIndex(one => one[0] === name);

		return [index >= 0 ? functionCard(profile, index) : !!names[name] && card(names[name], null,
			el("footer", "This page has no figures of this weight for it."))];
	});
	const pruned = `Frames of ${showCell(profile.type, profile.threshold)} or less in the whole ` +
		"trace are not drawn. " + (profile.whole ? "Only their callers' totals include them."
		: "The figures include them.");

	return el("div.page", flameCard(profile),
		profile.nodes[0][3] > 0 && el("div.halves", table.node, detail),
		noteList([...notesOf(profile), ...profile.threshold ? [pruned] : []]));
}

/**
 * A choice of weights, each shown for the selection.
 * @param {(profile: Profile) => HTMLElement} show
 */
function weightsView(show) {
	return switching("weight", data.profiles.map(profile => [profile.name, profile.title,
		() => [show(narrowed(profile, chosenSelection()))], {zoom: null}]), SELECTION_KEYS);
}
