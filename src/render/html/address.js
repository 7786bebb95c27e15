// All that the reader has chosen is kept in the address, so Back, a reload and a link restore it.
"use strict";

/** @typedef {Object<string, string | number | number[] | null>} Changes */
/** @typedef {{keys: string[], apply: () => void, seen: string}} Watcher */

/** A gesture that never makes a step in the history. */
const SCROLLING = "scrolling";
/** Browsers refuse a page that rewrites its address too often. */
const REWRITE_MS = 100;

const address = {values: new URLSearchParams(), gesture: "", timer: 0, isStale: false};
/** @type {WeakMap<Element, Watcher[]>} */
const watchers = new WeakMap();

/** @param {string} key */
function asked(key) {
	return address.values.get(key) || "";
}

/** @param {string} key */
function askedNumbers(key) {
	const numbers = asked(key).split("_").map(parseFloat);

	return numbers.every(Number.isFinite) ? numbers : [];
}

/** @param {Changes} changes */
function changed(changes) {
	const values = new URLSearchParams(address.values);

	if (changes.tab && changes.tab !== asked("tab"))
		values.delete("top");
	for (const [key, value] of Object.entries(changes)) {
		const text = Array.isArray(value) ? value.map(Math.round).join("_")
			: value === null ? "" : String(value);

		if (text)
			values.set(key, text);
		else
			values.delete(key);
	}
	return values;
}

/** @param {URLSearchParams} values */
function fragmentOf(values) {
	const rest = new URLSearchParams(values);

	rest.delete("tab");
	return `#${values.get("tab") || "summary"}${String(rest) && "?"}${rest}`;
}

/**
 * Whole, since a relative one is refused where another page embeds this one.
 * @param {URLSearchParams} values
 */
function urlOf(values) {
	return location.href.split("#")[0] + fragmentOf(values);
}

function rewriteAddress() {
	if (address.isStale)
		history.replaceState(null, "", urlOf(address.values));
	address.isStale = false;
}

/**
 * @param {Changes} changes
 * @param {string} gesture changes in a row that name the same one are a single step for Back
 */
function go(changes, gesture = "") {
	const values = changed(changes);

	if (fragmentOf(values) === fragmentOf(address.values))
		return;
	if (gesture === SCROLLING || (gesture && gesture === address.gesture)) {
		address.isStale = true;
		address.timer = address.timer || setTimeout(() => {
			address.timer = 0;
			rewriteAddress();
		}, REWRITE_MS);
	} else {
		rewriteAddress();
		history.pushState(null, "", urlOf(values));
		address.gesture = gesture;
	}
	address.values = values;
	refresh();
}

function readAddress() {
	const [tab, query] = location.hash.slice(1).split("?");

	address.values = new URLSearchParams(query);
	address.values.set("tab", tab || "summary");
	address.gesture = "";
	address.isStale = false;
	refresh();
}

/** @param {Watcher} watcher */
function applyIfDue(watcher) {
	const now = JSON.stringify(watcher.keys.map(asked));

	if (now !== watcher.seen) {
		watcher.seen = now;
		watcher.apply();
	}
}

/**
 * Calls back now, and whenever one of the keys changes while the node is on the page.
 * @template {Element} T
 * @param {T} node
 * @param {string[]} keys
 * @param {() => void} apply
 */
function watch(node, keys, apply) {
	const watcher = {keys, apply, seen: ""};

	watchers.set(node, [...watchers.get(node) || [], watcher]);
	node.classList.add("watches");
	applyIfDue(watcher);
	return node;
}

/**
 * The focus goes to what took the place of its element, or else to what held that.
 * @param {Element[]} path from that element outwards
 */
function restoreFocus(path) {
	const [lost] = path, around = path.find(node => node.getClientRects().length) || document.body;
	const twin = [...around.querySelectorAll(lost.tagName)].find(node =>
		node.textContent === lost.textContent && node.className === lost.className);
	const heir = /** @type {HTMLElement} */ (twin || around.querySelector("[data-heir]") || around);

	if (heir.tabIndex < 0)
		heir.tabIndex = -1;
	heir.focus({preventScroll: true});
}

function refresh() {
	const path = [];

	for (let node = document.activeElement; node; node = node.parentElement)
		path.push(node);
	for (const node of document.querySelectorAll(".watches"))
		if (node.isConnected)
			(watchers.get(node) || []).forEach(applyIfDue);
	if (path.length && !path[0].isConnected)
		restoreFocus(path);
}

/**
 * @param {HTMLElement} node
 * @param {string} key
 */
function keepScroll(node, key) {
	node.addEventListener("scroll", () =>
		node.isConnected && go({[key]: Math.round(node.scrollTop) || null}, SCROLLING));
	watch(node, ["tab", key], () => {
		const [top = 0] = askedNumbers(key);

		// By then a new page has its place and its pictures.
		requestAnimationFrame(() => {
			if (Math.abs(node.scrollTop - top) >= 1)
				node.scrollTop = top;
		});
	});
}
