/* The HTML report's timeline: the CPUs, and then the threads on which most happened. */
#include "render/html_data.h"
#include "render/json.h"

#define TIMELINE_BYTES (8 << 20)

static uint64_t per_mille(uint64_t part, uint64_t whole)
{
	double share = part < whole ? 1000.0 * (double)part / (double)whole : 1000;

	return part ? MAX(1, (uint64_t)(share + 0.5)) : 0;
}

static void add_segment(struct page *page, enum track_kind kind, const struct segment *segment,
			uint64_t previous_end)
{
	uint64_t length = segment->end - segment->start;
	struct buffer *out = &page->json;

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
	bool has_remarks = segment->count == 1 && (segment->place || segment->waker);

	page_add_name(page, segment->name);
	if (segment->count > 1 || kind == TRACK_STATE || has_remarks) {
		json_unsigned(out, NULL, segment->count);
		json_unsigned(out, NULL, per_mille(segment->running_ns, length));
		json_unsigned(out, NULL, per_mille(segment->runnable_ns, length));
	}
	if (has_remarks) {
		page_add_name(page, segment->place);
		page_add_name(page, segment->waker);
	}
	buffer_add_char(out, ']');
}

static void add_track(struct page *page, const struct overview_track *summed)
{
	const struct track *track = summed->track;
	struct buffer *out = &page->json;

	json_open(out, NULL, '{');
	json_text(out, "kind", track_kind_name(track->kind));
	json_text(out, "name", track->name ? track->name : "");
	json_unsigned(out, "cpu", track->cpu);
	json_signed(out, "pid", track->pid);
	json_signed(out, "task", track_is_of_thread(track) ? (int64_t)track->task : -1);
	json_open(out, "lanes", '[');
	array_each (lane, &summed->lanes) {
		uint64_t previous_end = 0;

		if (!lane->segments.count)
			continue;
		json_open(out, NULL, '[');
		array_each (segment, &lane->segments) {
			add_segment(page, track->kind, segment, previous_end);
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
	struct ranked_tracks ranked = {0};

	out->failed |= !overview_rank(page->report->overview, &ranked);
	json_open(out, "timeline", '{');
	json_unsigned(out, "from", list->from);
	json_unsigned(out, "to", list->to);
	json_unsigned(out, "unknown", list->unknown);
	json_bool(out, "seesAll", list->sees_all);
	json_open(out, "tracks", '[');
	while (written < MIN(ranked.count, OVERVIEW_TRACKS) && out->size < end)
		add_track(page, ranked.items[written++].summed);
	buffer_add_char(out, ']');
	json_unsigned(out, "omitted", ranked.count - written + page->report->overview->dropped);
	buffer_add_char(out, '}');
	array_free(&ranked);
}
