/* The HTML report's timeline: the CPUs, and then the threads on which most happened. */
#include "render/html_data.h"
#include "render/json.h"

#define TIMELINE_BYTES (8 << 20)
#define REMARKS_BYTES (5 << 20)
#define MOST_FRAMES 100000
#define LEFT_OUT (-2) /* in place of a stack or of remarks */

/* A frame, and the number of the one that called it, or -1. */
struct frame {
	const struct track_frame *is;
	int64_t caller;
};

/* Slices share their remarks, and stacks their outer frames. Each map has numbers from 1. */
struct writer {
	struct page *page;
	struct map *remark_numbers, *stack_numbers, *frame_numbers;
	ARRAY(const struct remarks *) remarks;
	ARRAY(struct frame) frames;
	size_t remark_bytes; /* about */
	bool has_details;    /* the track that is being written */
};

static uint64_t per_mille(uint64_t part, uint64_t whole)
{
	double share = part < whole ? 1000.0 * (double)part / (double)whole : 1000;

	return part ? MAX(1, (uint64_t)(share + 0.5)) : 0;
}

static int64_t *number_at(struct writer *writer, struct map *map, uint64_t key)
{
	return arena_map_at(&writer->page->arena, map, key, sizeof(int64_t));
}

/* That of its innermost frame. */
static int64_t number_of_stack(struct writer *writer, const struct track_stack *stack)
{
	int64_t *known = stack ? number_at(writer, writer->stack_numbers, (uintptr_t)stack) : NULL;

	if (!known || *known)
		return known ? *known - 1 : -1;
	if (writer->frames.count >= page_budget(writer->page, MOST_FRAMES))
		return LEFT_OUT;
	for (size_t i = stack->depth; i--;) {
		int64_t *number = number_at(writer, writer->frame_numbers,
					    map_pair(*known, stack->frames[i].function->number));

		if (!*number) {
			*arena_push(&writer->page->arena, &writer->frames) =
				(struct frame){&stack->frames[i], *known - 1};
			*number = (int64_t)writer->frames.count;
		}
		*known = *number;
	}
	return *known - 1;
}

/* -1 if there are none. */
static int64_t number_of_remarks(struct writer *writer, struct remarks remarks)
{
	static const struct remarks none;
	struct arena *arena = &writer->page->arena;

	if (!writer->has_details)
		remarks.details[0] = remarks.details[1] = NULL;
	if (!memcmp(&remarks, &none, sizeof(none)))
		return -1;
	const void *kept =
		arena_intern(arena, (struct bytes){(const char *)&remarks, sizeof(remarks)});
	int64_t *number = number_at(writer, writer->remark_numbers, (uintptr_t)kept);

	if (*number)
		return *number - 1;
	if (writer->remark_bytes > page_budget(writer->page, REMARKS_BYTES))
		return LEFT_OUT;
	writer->remark_bytes +=
		24 + strlen(remarks.details[0] ?: "") + strlen(remarks.details[1] ?: "");
	*arena_push(arena, &writer->remarks) = kept;
	*number = (int64_t)writer->remarks.count;
	return *number - 1;
}

static void add_remarks(struct writer *writer)
{
	struct buffer *out = &writer->page->json;

	json_open(out, "remarks", '[');
	array_each (entry, &writer->remarks) {
		const struct remarks *remarks = *entry;

		json_open(out, NULL, '[');
		page_add_name(writer->page, remarks->place);
		page_add_name(writer->page, remarks->waker);
		json_signed(out, NULL, remarks->other_pid);
		json_signed(out, NULL, number_of_stack(writer, remarks->stack));
		json_signed(out, NULL, number_of_stack(writer, remarks->waker_stack));
		for (size_t i = 0; i < COUNT_OF(remarks->details); i++)
			if (remarks->details[i])
				json_text(out, NULL, remarks->details[i]);
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, ']');
	json_open(out, "frames", '[');
	array_each (frame, &writer->frames) {
		json_open(out, NULL, '[');
		page_add_name(writer->page, frame->is->name);
		json_unsigned(out, NULL, frame_kind_of(frame->is->function));
		json_signed(out, NULL, frame->caller);
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, ']');
}

static void add_segment(struct writer *writer, enum track_kind kind, const struct segment *segment,
			uint64_t previous_end)
{
	uint64_t length = segment->end - segment->start;
	struct buffer *out = &writer->page->json;

	json_open(out, NULL, '[');
	json_unsigned(out, NULL, segment->start - previous_end);
	json_unsigned(out, NULL, length);
	if (kind == TRACK_COUNTER) {
		buffer_printf(out, ",%.15g", segment->last);
		if (segment->low != segment->high)
			buffer_printf(out, ",%.9g,%.9g", segment->low, segment->high);
		buffer_add_char(out, ']');
		return;
	}
	int64_t remarks = segment->count == 1 ? number_of_remarks(writer, segment->remarks) : -1;

	page_add_name(writer->page, segment->name);
	if (segment->count > 1) {
		json_unsigned(out, NULL, segment->count);
		json_unsigned(out, NULL, per_mille(segment->running_ns, length));
		json_unsigned(out, NULL, per_mille(segment->runnable_ns, length));
	} else if (remarks != -1) {
		json_unsigned(out, NULL, 1);
		json_signed(out, NULL, remarks);
	}
	buffer_add_char(out, ']');
}

static void add_track(struct writer *writer, const struct overview_track *summed)
{
	const struct track *track = summed->track;
	struct buffer *out = &writer->page->json;

	writer->has_details = overview_has_details(writer->page->report->overview, track->kind);
	json_open(out, NULL, '{');
	json_text(out, "kind", track_kind_name(track->kind));
	json_text(out, "name", track->name ? track->name : "");
	json_unsigned(out, "cpu", track->cpu);
	json_signed(out, "pid", track->pid);
	json_signed(out, "task", track_is_of_thread(track) ? (int64_t)track->task : -1);
	if (track->is_own)
		json_bool(out, "isOwn", true);
	if (!writer->has_details)
		json_bool(out, "lacksDetails", true);
	json_open(out, "lanes", '[');
	array_each (lane, &summed->lanes) {
		uint64_t previous_end = 0;

		if (!lane->segments.count)
			continue;
		json_open(out, NULL, '[');
		array_each (segment, &lane->segments) {
			add_segment(writer, track->kind, segment, previous_end);
			previous_end = segment->end;
		}
		buffer_add_char(out, ']');
	}
	buffer_add_text(out, "]}");
}

void page_add_timeline(struct page *page)
{
	const struct track_list *list = &page->report->overview->list;
	struct buffer *out = &page->json;
	size_t end = out->size + page_budget(page, TIMELINE_BYTES), written = 0;
	struct writer writer = {page, arena_map(&page->arena), arena_map(&page->arena),
				arena_map(&page->arena)};
	struct ranked_tracks ranked = {0};

	out->failed |= !overview_rank(page->report->overview, &ranked);
	json_open(out, "timeline", '{');
	json_unsigned(out, "from", list->from);
	json_unsigned(out, "to", list->to);
	json_unsigned(out, "unknown", list->unknown);
	json_bool(out, "seesAll", list->sees_all);
	json_open(out, "tracks", '[');
	while (written < MIN(ranked.count, OVERVIEW_TRACKS) && out->size < end)
		add_track(&writer, ranked.items[written++].summed);
	buffer_add_char(out, ']');
	json_unsigned(out, "omitted", ranked.count - written + page->report->overview->dropped);
	array_free(&ranked);
	add_remarks(&writer);
	buffer_add_char(out, '}');
}
