#include "render/flame_paint.h"

#include <math.h>

#include "base/escape.h"
#include "result/diff/trees.h"

/* A frame's colour lies between the two. All are light enough for dark text. */
static const struct {
	const char *meaning;
	struct colour from, to;
} paints[PAINT_COUNT] = {
	[PAINT_USER] = {"user", {253, 216, 110}, {249, 178, 74}},
	[PAINT_KERNEL] = {"kernel", {247, 156, 128}, {238, 118, 100}},
	[PAINT_USER_OFF_CPU] = {"user, off the CPU", {170, 218, 240}, {122, 188, 230}},
	[PAINT_KERNEL_OFF_CPU] = {"kernel, off the CPU", {184, 180, 240}, {152, 150, 228}},
	[PAINT_NO_CODE] = {NULL, {214, 217, 222}, {214, 217, 222}},
	[PAINT_UP] = {"more", {252, 205, 190}, {240, 105, 85}},
	[PAINT_NEW] = {"new", {236, 140, 200}, {236, 140, 200}},
	[PAINT_DOWN] = {"less", {198, 222, 248}, {98, 160, 232}},
	[PAINT_GONE] = {"gone", {120, 208, 200}, {120, 208, 200}},
	[PAINT_NOISE] = {"no change beyond noise", {226, 228, 232}, {226, 228, 232}},
};

static const struct node_change *change_at(const struct flame *flame, const struct ktr_node *node)
{
	return flame->changes ? map_get(flame->changes, (uintptr_t)node) : NULL;
}

static enum paint paint_of_change(const struct node_change *at)
{
	const struct change *change = &at->change;

	if (at->verdict == VERDICT_NOISE)
		return PAINT_NOISE;
	if (!change->old.is_present || !change->new.is_present)
		return change->new.is_present ? PAINT_NEW : PAINT_GONE;
	return change->new.value > change->old.value ? PAINT_UP : PAINT_DOWN;
}

enum paint paint_of(const struct flame *flame, const struct ktr_node *node)
{
	if (flame->changes)
		return paint_of_change(change_at(flame, node));
	if (!node->function || !*node->function->object)
		return PAINT_NO_CODE;
	if (node->off_cpu > node->total / 2)
		return node->function->in_kernel ? PAINT_KERNEL_OFF_CPU : PAINT_USER_OFF_CPU;
	return node->function->in_kernel ? PAINT_KERNEL : PAINT_USER;
}

const char *paint_meaning(enum paint paint)
{
	return paints[paint].meaning;
}

/* From 0 to 1, so that neighbours differ and a function looks the same in every graph. */
static double shade_of_name(const char *name)
{
	uint32_t hash = 0;

	for (; *name; name++)
		hash = (hash + (uint8_t)*name) * 0x9e3779b1U;
	return (hash >> 24) / 255.0;
}

static uint8_t mix(uint8_t from, uint8_t to, double shade)
{
	return (uint8_t)(from + (to - from) * shade);
}

struct colour paint_shade(enum paint paint, double shade)
{
	struct colour from = paints[paint].from, to = paints[paint].to;

	return (struct colour){mix(from.red, to.red, shade), mix(from.green, to.green, shade),
			       mix(from.blue, to.blue, shade)};
}

struct colour paint_colour(const struct flame *flame, enum paint paint, const struct ktr_node *node)
{
	/* A change of a half has the full colour. */
	double shade = !node ? 0.5
		       : flame->changes
			       ? MIN(2 * fabs(change_fraction(&change_at(flame, node)->change)), 1)
			       : shade_of_name(node->label);

	return paint_shade(paint, shade);
}

static struct shown show_weight(const struct flame *flame, uint64_t weight)
{
	if (flame->tree->weight.type == KTR_BYTES)
		return show_size(weight);
	return flame->tree->weight.type == KTR_DURATION && weight ? show_duration(weight)
								  : show_count(weight);
}

static void add_share(struct buffer *out, const struct flame *flame, const char *what,
		      uint64_t weight)
{
	buffer_printf(out, "\n%s %s (%.2f%%)", what, show_weight(flame, weight).text,
		      100.0 * (double)weight / (double)flame->tree->root.total);
}

static void add_origin(struct buffer *out, const struct ktr_function *function)
{
	const char *slash = strrchr(function->file, '/');

	buffer_add_char(out, '\n');
	escape_for_terminal(out, bytes_of(function->object));
	if (!*function->file)
		return;
	buffer_add_text(out, ", ");
	escape_for_terminal(out, bytes_of(slash ? slash + 1 : function->file));
	buffer_printf(out, ":%u", function->line);
}

static void add_change(struct buffer *out, const struct flame *flame, const struct change *change)
{
	buffer_printf(out, "%s → %s", show_weight(flame, change->old.value).text,
		      show_weight(flame, change->new.value).text);
	if (change->old.value)
		buffer_printf(out, " (%s)", show_fraction(change).text);
}

static void describe_change(struct buffer *out, const struct flame *flame,
			    const struct node_change *at)
{
	buffer_add_text(out, "\ntotal ");
	add_change(out, flame, &at->change);
	buffer_printf(out, ": %s", verdict_name(at->verdict));
	if (flame->hangs || (!at->selves[OLD] && !at->selves[NEW]))
		return;
	buffer_add_text(out, "\nself ");
	add_change(out, flame,
		   &(struct change){{.value = at->selves[OLD]}, {.value = at->selves[NEW]}});
}

void describe_frame(struct buffer *out, const struct flame *flame, const struct ktr_node *node)
{
	escape_for_terminal(out, bytes_of(node->label));
	if (node->function && *node->function->object)
		add_origin(out, node->function);
	if (flame->changes) {
		describe_change(out, flame, change_at(flame, node));
		return;
	}
	add_share(out, flame, "total", node->total);
	/* Inverted, what ends at a node is where its stacks began. */
	if (node->self && !flame->hangs)
		add_share(out, flame, "self", node->self);
	if (node->off_cpu && node->off_cpu < node->total)
		add_share(out, flame, "off the CPU", node->off_cpu);
	if (node->count && !flame->hangs && !strcmp(flame->tree->weight.name, "calls"))
		buffer_printf(out, "\n%s call%s", show_count(node->count).text,
			      plural(node->count));
}

void describe_flame(struct buffer *out, const struct flame *flame)
{
	escape_for_terminal(out, bytes_of(flame->tree->weight.title));
	buffer_add_text(out, ": ");
	if (flame->changes)
		add_change(out, flame, &change_at(flame, &flame->tree->root)->change);
	else
		buffer_add_text(out, show_weight(flame, flame->tree->root.total).text);
}
