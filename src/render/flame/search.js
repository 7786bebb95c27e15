// What a search finds, in the SVG and in the HTML report.
"use strict";

/**
 * Names are full of brackets and dots, so a text is also a regular expression only if it has one
 * of the marks that names seldom have. An object, such as "[kernel]", must be given whole.
 * @param {string} text
 * @returns {(name: string, object: string) => boolean}
 */
function matcher(text) {
	const lower = text.trim().toLowerCase();
	let pattern = /$./;

	try {
		const meant = new RegExp(text, "i");

		if (/^\^|\$$|\||\.\*/.test(text) && !meant.test(""))
			pattern = meant;
	} catch (error) {
		// It is half typed, or plain text.
	}
	return (name, object) => lower !== "" &&
		(name.toLowerCase().includes(lower) || object.toLowerCase() === lower ||
			pattern.test(name));
}
