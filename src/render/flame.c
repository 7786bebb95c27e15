#include "render/flame.h"

#include "base/escape.h"
#include "base/units.h"
#include "render/fitting.h"
#include "render/flame_paint.h"

/* In pixels. The script and the style share the margin and the width of a letter. */
#define WIDTH 1200
#define MARGIN 10
#define HEAD_HEIGHT 58
#define ROW_HEIGHT 18
#define NOTE_HEIGHT 16
#define LETTER_WIDTH 7.3
#define LABEL_PADDING 6

#define NOTE_LETTERS 180
#define SUBTITLE_LETTERS 90
#define FEWEST_LETTERS 3
/* A browser takes seconds over more. */
#define MOST_FRAMES 20000

extern const char flame_script[], flame_style[];

struct drawing {
	struct outlet *outlet;
	struct buffer *out;
	const struct flame *flame;
	uint64_t least; /* the weight that a frame needs to be drawn */
	uint64_t frames;
	uint32_t depth;
	bool has_paint[PAINT_COUNT];
	struct buffer text; /* plain, and on its way to `out` */
};

/* Of valid UTF-8 without control characters other than tabs and newlines. */
static void add_as_xml(struct buffer *out, struct bytes text)
{
	for (size_t i = 0; i < text.size; i++) {
		const uint8_t *at = (const uint8_t *)text.data + i;

		if (*at == '<' || *at == '>' || *at == '&') {
			buffer_add_text(out, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;");
		} else if (i + 2 < text.size && at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe) {
			/* XML has no U+FFFE or U+FFFF. */
			buffer_add_text(out, "\xef\xbf\xbd");
			i += 2;
		} else {
			buffer_add_char(out, (char)*at);
		}
	}
}

static void flush_text(struct drawing *drawing)
{
	add_as_xml(drawing->out, buffer_bytes(&drawing->text));
	drawing->text.size = 0;
}

static void add_clipped(struct drawing *drawing, const char *name, size_t letters)
{
	struct buffer *text = &drawing->text;

	escape_for_terminal(text, bytes_of(name));
	if (utf8_width(buffer_bytes(text)) > letters) {
		text->size = bytes_of_columns(buffer_bytes(text), letters - 1);
		buffer_add_text(text, "…");
	}
	flush_text(drawing);
}

static const struct ktr_node *next_drawn(const struct drawing *drawing, const struct ktr_node *node)
{
	node = ktr_node_next(node, true);
	while (node && node->total < drawing->least)
		node = ktr_node_next(node, false);
	return node;
}

static void survey(struct drawing *drawing)
{
	const struct ktr_node *root = &drawing->flame->tree->root;

	for (drawing->least = 1;; drawing->least += drawing->least / 2 + 1) {
		drawing->frames = 0;
		for (const struct ktr_node *node = root; node && drawing->frames <= MOST_FRAMES;
		     node = next_drawn(drawing, node))
			drawing->frames++;
		if (drawing->frames <= MOST_FRAMES)
			break;
	}
	for (const struct ktr_node *node = root; node; node = next_drawn(drawing, node)) {
		drawing->depth = MAX(drawing->depth, node->depth);
		drawing->has_paint[paint_of(drawing->flame, node)] = true;
	}
}

static void add_fill(struct drawing *drawing, enum paint paint, const struct ktr_node *node)
{
	struct colour colour = paint_colour(drawing->flame, paint, node);

	buffer_printf(drawing->out, " fill=\"#%02x%02x%02x\"/>", colour.red, colour.green,
		      colour.blue);
}

static double percent_of(const struct drawing *drawing, uint64_t weight)
{
	return 100.0 * (double)weight / (double)drawing->flame->tree->root.total;
}

/* An svg element clips its label. */
static void add_frame(struct drawing *drawing, const struct ktr_node *node, uint64_t start)
{
	struct buffer *out = drawing->out;
	uint32_t row = drawing->flame->hangs ? node->depth : drawing->depth - node->depth;
	double width = percent_of(drawing, node->total);
	double letters = (width / 100 * (WIDTH - 2 * MARGIN) - LABEL_PADDING) / LETTER_WIDTH;

	buffer_printf(
		out,
		"<svg x=\"%.6f%%\" y=\"%u\" width=\"%.6f%%\" height=\"%d\" data-depth=\"%u\"><title>",
		percent_of(drawing, start), row * ROW_HEIGHT, width, ROW_HEIGHT - 1, node->depth);
	describe_frame(&drawing->text, drawing->flame, node);
	flush_text(drawing);
	buffer_add_text(out, "</title><rect width=\"100%\" height=\"100%\"");
	add_fill(drawing, paint_of(drawing->flame, node), node);
	buffer_add_text(out, "<text x=\"4\" y=\"13\">");
	if (letters >= FEWEST_LETTERS)
		add_clipped(drawing, node->label, (size_t)letters);
	buffer_add_text(out, "</text></svg>\n");
}

/* In depth-first order, from which the script learns who calls whom. */
static void add_frames(struct drawing *drawing)
{
	/* By depth: where the next frame there starts. */
	AUTO(free) uint64_t *starts = calloc(drawing->depth + 2, sizeof(*starts));

	buffer_printf(drawing->out, "<svg id=\"frames\" x=\"%d\" y=\"%d\" width=\"%d\">\n", MARGIN,
		      HEAD_HEIGHT, WIDTH - 2 * MARGIN);
	for (const struct ktr_node *node = &drawing->flame->tree->root;
	     starts && node && outlet_flush_if_full(drawing->outlet);
	     node = next_drawn(drawing, node)) {
		add_frame(drawing, node, starts[node->depth]);
		starts[node->depth + 1] = starts[node->depth];
		starts[node->depth] += node->total;
	}
	buffer_add_text(drawing->out, "</svg>\n");
	drawing->out->failed |= !starts;
}

static void add_legend(struct drawing *drawing)
{
	double x = MARGIN;

	for (enum paint paint = 0; paint < PAINT_COUNT; paint++) {
		const char *meaning = paint_meaning(paint);

		if (!drawing->has_paint[paint] || !meaning)
			continue;
		buffer_printf(drawing->out,
			      "<rect x=\"%.0f\" y=\"36\" width=\"11\" height=\"11\" rx=\"2\"", x);
		add_fill(drawing, paint, NULL);
		buffer_printf(drawing->out,
			      "<text class=\"legend\" x=\"%.0f\" y=\"46\">%s</text>\n", x + 16,
			      meaning);
		x += 36 + (double)strlen(meaning) * 6;
	}
}

static void add_head(struct drawing *drawing)
{
	buffer_printf(drawing->out,
		      "<g id=\"head\"><rect class=\"paper\" width=\"100%%\" height=\"%d\"/>\n"
		      "<text x=\"%d\" y=\"23\"><tspan id=\"title\">",
		      HEAD_HEIGHT - 2, MARGIN);
	describe_flame(&drawing->text, drawing->flame);
	flush_text(drawing);
	buffer_add_text(drawing->out, "</tspan><tspan id=\"subtitle\" dx=\"14\">");
	add_clipped(drawing, drawing->flame->subtitle, SUBTITLE_LETTERS);
	buffer_add_text(drawing->out, "</tspan></text>\n");
	add_legend(drawing);
	buffer_add_text(drawing->out, "</g>\n");
}

static void add_note(struct drawing *drawing, const char *note, size_t *y)
{
	*y += NOTE_HEIGHT;
	buffer_printf(drawing->out, "<text class=\"note\" x=\"%d\" y=\"%zu\">", MARGIN, *y);
	add_clipped(drawing, note, NOTE_LETTERS);
	buffer_add_text(drawing->out, "</text>\n");
}

static void add_notes(struct drawing *drawing, size_t y)
{
	char thin[200];

	array_each (note, &drawing->flame->tree->notes)
		add_note(drawing, *note, &y);
	if (drawing->least == 1)
		return;
	snprintf(
		thin, sizeof(thin),
		"Frames below %.2g%% are not drawn, nor found by a search. --root FUNC draws a part in full.",
		percent_of(drawing, drawing->least));
	add_note(drawing, thin, &y);
}

uint64_t render_flame(struct outlet *outlet, const struct flame *flame)
{
	USE_UTF8_LOCALE;
	struct drawing drawing = {outlet, &outlet->text, flame};

	survey(&drawing);
	size_t bottom = HEAD_HEIGHT + (size_t)(drawing.depth + 1) * ROW_HEIGHT;
	size_t height =
		bottom + (flame->tree->notes.count + (drawing.least > 1)) * NOTE_HEIGHT + MARGIN;

	buffer_printf(
		drawing.out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- written by ktr -->\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\">\n"
		"<style><![CDATA[\n%s]]></style>\n"
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		WIDTH, height, WIDTH, height, flame_style);
	add_frames(&drawing);
	add_notes(&drawing, bottom);
	add_head(&drawing);
	buffer_printf(drawing.out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
	drawing.out->failed |= drawing.text.failed;
	buffer_free(&drawing.text);
	return drawing.frames;
}
