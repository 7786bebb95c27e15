// The frame of the report, and the tabs that the address chooses between.
"use strict";

/**
 * @typedef {{node: HTMLElement, visit?: (route: string[]) => void}} Page
 * @typedef {{id: string, title: string, make: () => Page, page?: Page}} Tab
 */

/** @returns {Tab[]} */
function tabsOf() {
	const histograms = sections.filter(({name}) => name === "hist");

	return [
		{id: "summary", title: "Summary", make: () => ({node: summaryPage()})},
		...data.explanations.length ? [{id: "why", title: "Why", make: whyPage}] : [],
		...data.profiles.length ? [{id: "flame", title: "Flame graph", make: flamePage}] : [],
		...data.timeline.tracks.length
			? [{id: "timeline", title: "Timeline", make: timelinePage}] : [],
		...sections.filter(({name}) => name !== "hist").map(section => ({
			id: section.name, title: section.title,
			make: () => ({node: sectionPage(section)})})),
		...histograms.length ? [{id: "histograms", title: "Histograms",
			make: () => histogramsPage(histograms)}] : [],
		{id: "events", title: "Events", make: () => ({node: eventsPage()})},
	];
}

function themeButton() {
	const system = matchMedia("(prefers-color-scheme: dark)"), root = document.documentElement;
	const node = button(".theme", "", () => use(root.dataset.theme !== "dark"));
	const use = (/** @type {boolean} */ isDark) => {
		root.dataset.theme = isDark ? "dark" : "light";
		fill(node, isDark ? "Light" : "Dark");
		pictures.forEach(picture => picture.redraw());
	};

	system.onchange = () => use(system.matches);
	use(system.matches);
	return node;
}

function start() {
	const tabs = tabsOf(), nav = el("nav"), main = el("main");
	const alarms = [...warnings(), ...data.warnings];
	const title = data.file.replace(/.*\//, "");
	const follow = () => {
		const [id, ...route] = location.hash.slice(1).split("/");
		const tab = tabs.find(one => one.id === id) || tabs[0];

		tab.page = tab.page || tab.make();
		fill(nav, choices(tabs.map(one => [link(one.title, one.id), one === tab])));
		if (!tab.page.node.isConnected) {
			fill(main, tab.page.node);
			main.scrollTop = 0;
			hideTooltip();
		}
		if (tab.page.visit)
			tab.page.visit(route);
	};

	document.title = visible(`${title} · ktr`);
	document.body.append(el("div.frame",
		el("header.top", el("span.logo", "ktr"), el("h1", title),
			el("span.command.dim", data.trace.command), themeButton()),
		nav, alarms.length > 0 && el("div.warnings", ...alarms.map(text => el("p", text))), main),
	tooltip);
	addEventListener("hashchange", follow);
	follow();
}

start();
