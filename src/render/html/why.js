// What `ktr why` says of the longest spans, and what `ktr whatif` says is worth speeding up.
"use strict";

const FIRST_CASES = 3;

/**
 * @typedef {{causes: Table, start: number, end: number, kind: string, pid: number,
 *	cpu: ?number}} Case
 */

/**
 * Those that lie within another come last, since that tells of their time already.
 * @param {Explanation} explanation
 * @returns {Case[]}
 */
function casesOf(explanation) {
	const {tables} = explanation.sections[0];
	const spans = tables.filter(table => table.name === "span").flatMap(recordsOf);
	const cases = tables.filter(table => table.name.startsWith("causes")).slice(0, spans.length)
		.map((causes, i) => ({causes, start: spans[i].start_ns, kind: spans[i].kind,
			end: spans[i].start_ns + spans[i].span_ns, pid: spans[i].pid, cpu: spans[i].cpu}));
	const isInner = (/** @type {Case} */ one) => /^(call|mark)$/.test(one.kind) &&
		cases.some(other => other !== one && other.pid === one.pid &&
			other.start <= one.start && one.end <= other.end);

	return [...cases.filter(one => !isInner(one)), ...cases.filter(isInner)];
}

/** @param {Spot} spot */
function caseAt(spot) {
	const {lane} = spot;

	return data.explanations.flatMap(casesOf)
		.filter(one => likeness(one, spot) >= SAME_STRETCH && spotOfSpan(one).lane === lane)
		.sort((a, b) => likeness(b, spot) - likeness(a, spot))[0];
}

/** @param {Explanation} explanation */
function explanationView(explanation) {
	const {tables, notes} = explanation.sections[0], cases = casesOf(explanation);
	const caseView = (/** @type {Case} */ one) => {
		const {node} = new TableView(one.causes);

		if (groups.length)
			node.children[0].append(link("Show in the timeline", () => revealing(spotOfSpan(one))));
		return node;
	};

	return [region("div.page.why", ["cases"], () => [
		...cases.slice(0, asked("cases") ? Infinity : FIRST_CASES).map(caseView),
		!asked("cases") && cases.length > FIRST_CASES && el("div",
			button("", `Show ${cases.length - FIRST_CASES} more`, () => go({cases: "all"}))),
		...tables.filter(table => table.name === "contrast" && table.rows.length)
			.map(table => new TableView(table).node),
		noteList(notes)])];
}

function whyPage() {
	return switching("why", data.explanations.map(explanation =>
		[explanation.span, spanTitle(explanation.span), () => explanationView(explanation)]));
}

/** For the summary: one sentence for each kind of span. */
function worstCasesCard() {
	return card("Worst cases", link("Why", {tab: "why"}), el("table.facts",
		...data.explanations.filter(explanation => casesOf(explanation).length)
			.map(explanation => el("tr",
				el("td", link(spanTitle(explanation.span), {tab: "why", why: explanation.span})),
				el("td", casesOf(explanation)[0].causes.title)))));
}

const candidates = data.whatif.sections.flatMap(({tables}) => tables).find(({rows}) => rows.length);
const criticalPath = data.profiles.find(({name}) => /^critical(:|$)/.test(name));

function whatIfPage() {
	const {span, refusal, sections: [section]} = data.whatif;
	const words = ["whatif", data.file, ...span ? ["--span", span] : [],
		...optionsOf(...INPUT_OPTIONS, ...SELECTING_OPTIONS)];
	const [best] = candidates ? recordsOf(candidates) : [];

	return el("div.page",
		candidates ? new TableView(candidates).node : card("No candidates", null, el("footer",
			refusal ? `ktr has not ranked them: ${refusal.replace(/\n/g, ". ")}`
				: "Nothing takes enough of the time.")),
		best ? el("p", "Each row is a replay of its own, so the savings do not add up. This " +
			"predicts another factor, or several changes together: ",
		command(...words, "--faster", `${best.kind}:${best.name}=4x`))
			: el("p", "This ranks them: ", command(...words)),
		!!section && noteList(section.notes),
		...!criticalPath ? [] : [region("div.page", SELECTION_KEYS, () => {
			const path = narrowed(criticalPath, chosenSelection());

			return [flameCard(path), noteList(["The critical path is what the end had to wait " +
				"for, through every thread.", ...notesOf(path)])];
		})]);
}
