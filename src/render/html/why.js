// What `ktr why` says of the longest spans.
"use strict";

/** @param {Explanation} explanation */
function casesOf(explanation) {
	const {tables} = explanation.sections[0];
	const spans = tables.filter(table => table.name === "span").flatMap(recordsOf);

	return tables.filter(table => table.name.startsWith("causes"))
		.map((causes, i) => ({causes, span: spans[i]}));
}

/** @param {Explanation} explanation */
function explanationView(explanation) {
	const {tables, notes} = explanation.sections[0];

	return el("div.page.why",
		...casesOf(explanation).map(({causes, span}) => {
			const {node} = new TableView(causes);

			node.children[0].append(link("Show in the timeline", "timeline", span.start_ns,
				span.start_ns + span.span_ns, span.pid));
			return node;
		}),
		...tables.filter(table => table.name === "contrast" && table.rows.length)
			.map(table => new TableView(table).node),
		noteList(notes));
}

function whyPage() {
	return switchingPage("why", data.explanations.map(explanation =>
		[explanation.span, () => explanationView(explanation)]));
}

/** For the summary: one sentence for each kind of span. */
function worstCasesCard() {
	return card("Worst cases", link("Why", "why"), el("table.facts",
		...data.explanations.map(explanation => el("tr",
			el("td", link(SPAN_TITLES[explanation.span], "why", explanation.span)),
			el("td", casesOf(explanation)[0].causes.title)))));
}
