// Elements, the tooltip and canvases. A string only ever becomes a text node.
"use strict";

/** @typedef {Node | string | null | false} Child */

/**
 * @param {string} kind a tag, and its classes after dots
 * @param {...Child} children
 */
function el(kind, ...children) {
	const [tag, ...classes] = kind.split(".");
	const node = document.createElement(tag);

	node.classList.add(...classes);
	for (const child of children)
		if (child)
			node.append(typeof child === "string" ? visible(child) : child);
	return node;
}

/**
 * @param {HTMLElement} node
 * @param {...Child} children
 */
function fill(node, ...children) {
	node.textContent = "";
	node.append(...el("div", ...children).childNodes);
}

/**
 * @param {string} classes each after a dot
 * @param {string} text
 * @param {() => void} action
 */
function button(classes, text, action) {
	const node = el("button" + classes, text);

	node.onclick = action;
	return node;
}

/**
 * @param {string} text
 * @param {Changes | (() => Changes)} changes a function, if they depend on the moment or are dear
 */
function link(text, changes) {
	const node = el("a", text), wanted = () => typeof changes === "function" ? changes() : changes;
	const aim = () => node.setAttribute("href", fragmentOf(changed(wanted())));

	node.setAttribute("href", "#");
	node.onpointerenter = node.onfocus = aim;
	node.onclick = event => {
		if (event.ctrlKey || event.metaKey || event.shiftKey)
			return aim();
		event.preventDefault();
		go(wanted());
	};
	return node;
}

/**
 * An element whose content is made anew whenever one of the keys changes.
 * @param {string} kind
 * @param {string[]} keys
 * @param {() => Child[]} make
 */
function region(kind, keys, make) {
	const node = el(kind);

	return watch(node, keys, () => fill(node, ...make()));
}

/**
 * @param {string} placeholder
 * @param {string} key
 */
function searchBox(placeholder, key) {
	const node = Object.assign(document.createElement("input"), {type: "search", placeholder});

	node.setAttribute("aria-label", placeholder);
	node.oninput = () => go({[key]: node.value}, key);
	return watch(node, [key], () => {
		if (node.value !== asked(key))
			node.value = asked(key);
	});
}

/** @param {string} key of a search box */
function wantedIn(key) {
	return asked(key).trim().toLowerCase();
}

/**
 * For a picture that takes keys.
 * @param {HTMLElement} node
 * @param {string} label
 */
function focusable(node, label) {
	node.tabIndex = 0;
	node.setAttribute("role", "application");
	node.setAttribute("aria-label", label);
	return node;
}

/** What is put in it is read out by a screen reader, and not shown. */
function spoken() {
	const node = el("div.spoken");

	node.setAttribute("aria-live", "polite");
	return node;
}

/**
 * What the page cannot show as it is, $'…' can spell.
 * @param {string} word
 */
function quoted(word) {
	if (word !== visible(word))
		return `$'${visible(word.replace(/[\\']/g, "\\$&"))
			.replace(/\\\\|\\x([89].)/g, (all, code) => code ? `\\u00${code}` : all)}'`;
	return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/**
 * A line of ktr's that can be pasted into a shell.
 * @param {...(string | number)} words
 */
function command(...words) {
	return el("code", ["ktr", ...words.map(String).map(quoted)].join(" "));
}

/**
 * @param {string} title
 * @param {Child} beside
 * @param {...Child} body
 */
function card(title, beside, ...body) {
	return el("section.card", el("header", el("h2", title), beside), ...body);
}

/** @param {string[]} notes */
function noteList(notes) {
	return notes.length > 0 && el("ul.notes", ...notes.map(note => el("li", note)));
}

/** @param {[string, string][]} entries each a colour and its meaning */
function legend(entries) {
	return el("span.legend", ...entries.map(([colour, meaning]) => {
		const swatch = el("i");

		swatch.style.background = colour;
		return el("span", swatch, meaning);
	}));
}

/**
 * @param {HTMLElement} node
 * @param {number} share from 0 to 1
 */
function withBar(node, share) {
	node.classList.add("bar");
	node.style.setProperty("--share", `${100 * Math.min(1, share || 0)}%`);
	return node;
}

const tooltip = el("div.tooltip");

/**
 * @param {MouseEvent} event
 * @param {string[]} lines the first is the title; none hides it
 */
function showTooltip(event, lines) {
	tooltip.style.display = lines.length ? "block" : "none";
	fill(tooltip, ...lines.map((line, i) => el(i ? "div" : "strong", line)));
	const {width, height} = tooltip.getBoundingClientRect();
	const below = event.clientY + 18;

	tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - width - 20))}px`;
	tooltip.style.top = `${below + height < innerHeight ? below : event.clientY - height - 10}px`;
}

function hideTooltip() {
	tooltip.style.display = "none";
}

const HUES = [212, 28, 150, 340, 262, 48, 186, 8, 96, 300, 232, 168];

/** The colours of the theme, for canvases. */
function currentTheme() {
	const style = getComputedStyle(document.documentElement);
	const get = (/** @type {string} */ name) => style.getPropertyValue("--" + name).trim();
	const lightness = Number(get("lightness"));

	return {
		card: get("card"), text: get("text"), dim: get("dim"), line: get("line"),
		stripe: get("stripe"), accent: get("accent"), alert: get("alert"), ink: get("ink"),
		running: get("running"), runnable: get("runnable"), sleeping: get("sleeping"),
		blocked: get("blocked"), font: get("font"), lightness,
		slices: HUES.map(hue => `hsl(${hue} ${lightness - 8}% ${lightness}%)`),
	};
}

/** @typedef {ReturnType<typeof currentTheme>} Theme */

/** A canvas as wide as its place, which is drawn again when that or the theme changes. */
class Picture {
	/** @param {(pen: CanvasRenderingContext2D, theme: Theme) => void} paint */
	constructor(paint) {
		this.canvas = document.createElement("canvas");
		this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
		this.paint = paint;
		this.width = 0;
		this.height = 0;
		this.isDue = false;
		this.canvas.onmouseleave = hideTooltip;
		new ResizeObserver(() => this.canvas.clientWidth !== this.width && this.redraw())
			.observe(this.canvas);
		this.canvas.addEventListener("stale", () => this.redraw());
	}

	/**
	 * For `paint` to call first: it also clears the canvas.
	 * @param {number} height
	 * @param {Theme} theme
	 */
	begin(height, theme) {
		this.height = height;
		this.canvas.style.height = `${height}px`;
		this.canvas.width = Math.round(this.width * devicePixelRatio);
		this.canvas.height = Math.round(height * devicePixelRatio);
		this.pen.scale(devicePixelRatio, devicePixelRatio);
		this.pen.font = `12px ${theme.font}`;
		this.pen.textBaseline = "middle";
	}

	redraw() {
		if (this.isDue)
			return;
		this.isDue = true;
		requestAnimationFrame(() => {
			this.isDue = false;
			this.width = this.canvas.clientWidth;
			if (this.width)
				this.paint(this.pen, currentTheme());
		});
	}
}

/**
 * Writes as much of a text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function writeFitted(pen, text, x, y, room) {
	if (room < 20)
		return;
	for (let length = text.length, shown = text; length > 1;) {
		const width = pen.measureText(shown).width;

		if (width <= room || length === 2)
			return pen.fillText(shown, x, y, room);
		length = Math.max(2, Math.min(length - 1, Math.floor(length * room / width)));
		shown = text.slice(0, length) + "…";
	}
	pen.fillText(text, x, y, room);
}

/**
 * Its value in the address, its title, its content, and what else changes when it is chosen.
 * @typedef {[string, string, () => Child[], Changes?]} Choice
 */

/**
 * @param {string} key
 * @param {Choice[]} options
 */
function chosenOf(key, options) {
	return options.find(([value]) => value === asked(key)) || options[0];
}

/**
 * @param {string} key
 * @param {Choice[]} options
 */
function choices(key, options) {
	const links = options.map(([value, title, , more]) => link(title, {[key]: value, ...more}));

	return watch(el("span.choices", ...links), [key], () => links.forEach((node, i) =>
		node.setAttribute("aria-current", String(options[i] === chosenOf(key, options)))));
}

/**
 * @param {string} key
 * @param {Choice[]} options
 * @param {string[]} otherKeys that the content depends on
 */
function switching(key, options, otherKeys = []) {
	return el("div.page.switching", el("div.toolbar", choices(key, options)),
		region("div.page", [key, ...otherKeys], () => chosenOf(key, options)[2]()));
}
