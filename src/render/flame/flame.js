// Zoom, search and tooltips for a flame graph. Names are only ever handled as text.
"use strict";

const MARGIN = 10, LETTER_WIDTH = 7.3, LABEL_PADDING = 6, FEWEST_LETTERS = 3;

/**
 * @typedef {object} Frame
 * @property {Element} element
 * @property {string} name
 * @property {string} object
 * @property {string} details
 * @property {number} start - in percent of the whole, like the width
 * @property {number} width
 * @property {number} depth
 * @property {number} first - its place in depth-first order
 * @property {number} end - the place after the last frame within it
 */

const page = document.documentElement;
const drawnHeight = Number(page.getAttribute("height"));
const area = /** @type {Element} */ (document.getElementById("frames"));
const head = /** @type {Element} */ (document.getElementById("head"));

/** Takes the titles away, as a browser would show them beside our own tooltip. */
function readFrames() {
	/** @type {Frame[]} */
	const open = [];

	return [...area.children].map((element, first, all) => {
		const title = /** @type {Element} */ (element.firstElementChild);
		const details = title.textContent || "";
		const [start, width, depth] =
			["x", "width", "data-depth"].map(key => parseFloat(element.getAttribute(key) || ""));
		const [name, origin = ""] = details.split("\n"), [object] = origin.split(", ");
		const frame = {element, name, object, details, start, width, depth, first, end: all.length};

		title.remove();
		for (const ended of open.splice(depth, open.length, frame))
			ended.end = first;
		return frame;
	});
}

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {string} id
 */
function addHtml(parent, tag, id) {
	const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);

	element.id = id;
	return parent.appendChild(element);
}

const allFrames = readFrames();
const byElement = new Map(allFrames.map(frame => [frame.element, frame]));
const overlay = head.appendChild(document.createElementNS(page.namespaceURI, "foreignObject"));
const controls = addHtml(overlay, "div", "controls");
const matched = addHtml(controls, "span", "matched");
const reset = addHtml(controls, "button", "reset");
const query = /** @type {HTMLInputElement} */ (addHtml(controls, "input", "search"));
const tooltip = addHtml(overlay, "div", "tooltip");
let zoomed = allFrames[0];

/**
 * @param {Frame} outer
 * @param {Frame} inner
 */
function holds(outer, inner) {
	return outer.first <= inner.first && inner.first < outer.end;
}

/**
 * @param {string} name
 * @param {number} pixels
 */
function shorten(name, pixels) {
	const room = Math.floor((pixels - LABEL_PADDING) / LETTER_WIDTH);
	const letters = room < FEWEST_LETTERS ? [] : [...name];

	return letters.slice(0, letters.length > room ? room - 1 : room).join("") +
		(letters.length && letters.length > room ? "…" : "");
}

function draw() {
	page.setAttribute("height", String(Math.max(drawnHeight, innerHeight)));
	const pixels = Math.max(page.getBoundingClientRect().width - 2 * MARGIN, 1);

	area.setAttribute("width", String(pixels));
	for (const frame of allFrames) {
		const isInner = holds(zoomed, frame), isOuter = !isInner && holds(frame, zoomed);
		const start = isOuter ? 0 : (frame.start - zoomed.start) / zoomed.width;
		const width = isOuter ? 1 : frame.width / zoomed.width;
		const label = /** @type {Element} */ (frame.element.lastElementChild);

		frame.element.classList.toggle("hidden", !isInner && !isOuter);
		frame.element.classList.toggle("outer", isOuter);
		if (isInner || isOuter) {
			frame.element.setAttribute("x", `${100 * start}%`);
			frame.element.setAttribute("width", `${100 * width}%`);
			label.textContent = shorten(frame.name, width * pixels);
		}
	}
	reset.hidden = !zoomed.depth;
}

/** A match within a match adds nothing to the share. */
function search() {
	const matches = matcher(query.value);
	let share = 0, counted = 0;

	for (const frame of allFrames) {
		const isMatch = frame.depth > 0 && matches(frame.name, frame.object);

		frame.element.classList.toggle("match", isMatch);
		if (isMatch && frame.first >= counted) {
			share += frame.width;
			counted = frame.end;
		}
	}
	matched.textContent = query.value && `Matched: ${share.toFixed(1)}%`;
}

/** @param {Frame} frame */
function zoom(frame) {
	zoomed = frame;
	tooltip.hidden = true;
	draw();
}

/** @param {MouseEvent} event */
function frameUnder(event) {
	const element = /** @type {Element} */ (event.target).closest("#frames > svg");

	return element && byElement.get(element);
}

/** @param {MouseEvent} event */
function showTooltip(event) {
	const frame = frameUnder(event);

	tooltip.hidden = !frame;
	if (!frame)
		return;
	tooltip.textContent = frame.details;
	const {width, height} = tooltip.getBoundingClientRect();
	const x = Math.min(event.clientX + 12, page.getBoundingClientRect().width - width - MARGIN);
	const fitsBelow = event.clientY + 18 + height < innerHeight;

	tooltip.style.left = `${Math.max(x, 0)}px`;
	tooltip.style.top = `${event.clientY + (fitsBelow ? 18 : -height - 8)}px`;
}

/** @param {KeyboardEvent} event */
function obeyKey(event) {
	const isFind = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));

	if (isFind && event.target !== query) {
		event.preventDefault();
		query.select();
		query.focus();
	} else if (event.key === "Escape") {
		query.value = "";
		search();
		zoom(allFrames[0]);
	}
}

page.removeAttribute("viewBox");
page.setAttribute("width", "100%");
overlay.setAttribute("width", "100%");
overlay.setAttribute("height", "100%");
query.placeholder = "Search ( / )";
query.setAttribute("aria-label", "Search for text or a regular expression");
reset.textContent = "Zoom out";
tooltip.hidden = true;
query.addEventListener("input", search);
reset.addEventListener("click", () => zoom(allFrames[0]));
page.addEventListener("click", event => {
	const frame = frameUnder(event);

	if (frame)
		zoom(frame);
});
page.addEventListener("mousemove", showTooltip);
page.addEventListener("mouseleave", showTooltip);
addEventListener("keydown", obeyKey);
addEventListener("resize", draw);
addEventListener("scroll", () => head.setAttribute("transform", `translate(0 ${scrollY})`));
draw();
// A tall graph opens at its root.
if (allFrames[0].element.getAttribute("y") !== "0")
	scrollTo(0, drawnHeight);
