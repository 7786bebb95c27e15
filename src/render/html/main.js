// The frame of the report, and the tabs that the address chooses between.
"use strict";

/** @returns {Choice[]} */
function tabsOf() {
	const histograms = sections.filter(({name}) => name === "hist");
	/** @type {(isThere: any, id: string, title: string, make: () => HTMLElement) => Choice[]} */
	const tab = (isThere, id, title, make) => isThere ? [[id, title, () => [make()]]] : [];

	return [
		...tab(true, "summary", "Summary", summaryPage),
		...tab(data.explanations.length, "why", "Why", whyPage),
		...tab(candidates || criticalPath || data.whatif.refusal, "whatif", "What if", whatIfPage),
		...tab(data.profiles.length, "flame", "Flame graph", () => weightsView(profileView)),
		...tab(groups.length, "timeline", "Timeline", timelinePage),
		...sections.filter(({name}) => name !== "hist").flatMap(section =>
			tab(true, section.name, section.title, () =>
				el("div.page", selectionTables(section), sectionTables(section)))),
		...tab(histograms.length, "histograms", "Histograms", () => histogramsPage(histograms)),
		...tab(true, "events", "Events", eventsPage),
	];
}

function themeButton() {
	const system = matchMedia("(prefers-color-scheme: dark)"), root = document.documentElement;
	const isDark = () => asked("theme") ? asked("theme") === "dark" : system.matches;
	const node = button(".theme", "", () => go({theme: isDark() ? "light" : "dark"}));
	const apply = () => {
		root.dataset.theme = isDark() ? "dark" : "light";
		fill(node, isDark() ? "Light" : "Dark");
		for (const canvas of document.querySelectorAll("canvas"))
			canvas.dispatchEvent(new Event("stale"));
	};

	system.onchange = apply;
	return watch(node, ["theme"], apply);
}

function start() {
	const tabs = tabsOf(), alarms = [...warnings(), ...data.warnings];
	const title = data.file.replace(/.*\//, ""), main = el("main");

	readAddress();
	document.title = visible(`${title} · ktr`);
	document.body.append(el("div.frame",
		el("header.top", el("span.logo", "ktr"), el("h1", title),
			el("span.command.dim", data.trace.command), themeButton()),
		el("nav", choices("tab", tabs)),
		alarms.length > 0 && el("div.warnings", ...alarms.map(text => el("p", text))),
		main, selectionBar()),
	tooltip);
	watch(main, ["tab"], () => {
		fill(main, ...chosenOf("tab", tabs)[2]());
		hideTooltip();
		Object(document.querySelector("nav [aria-current=true]"))
			.scrollIntoView({block: "nearest"});
	});
	keepScroll(main, "top");
	addEventListener("popstate", readAddress);
	addEventListener("beforeunload", rewriteAddress);
}

start();
