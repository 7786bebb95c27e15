#include "file/text/seams.h"

#include "base/units.h"
#include "base/util.h"

struct latest {
	uint64_t ts, place;
};

static struct extent joined(struct extent a, struct extent b)
{
	if (!a.has_any || !b.has_any)
		return a.has_any ? a : b;
	return (struct extent){MIN(a.first, b.first), MAX(a.last, b.last), true};
}

static void suspect(struct seams *seams, uint64_t place)
{
	seams->suspect = place;
	seams->before = joined(seams->before, seams->since);
	seams->since = (struct extent){0};
}

void seams_note_header(struct seams *seams, uint64_t place)
{
	seams->header = place;
	suspect(seams, place);
}

void seams_note_time(struct seams *seams, uint64_t ts)
{
	seams->since = joined(seams->since, (struct extent){ts, ts, true});
}

/* Moves the trace that `before` covers to just past the previous one, unless it is there. */
static void end_trace(struct seams *seams)
{
	uint64_t shift = 0;

	if (seams->all.count) {
		if (seams->before.first < seams->end)
			shift = seams->end + NS_PER_US - seams->before.first;
		seams->all.items[seams->all.count - 1].shift = shift;
	}
	seams->end = MIN(seams->before.last + shift, INT64_MAX - NS_PER_US);
	seams->before = (struct extent){0};
}

static bool note_place(struct seams *seams, struct latest *latest, bool goes_back, uint64_t place,
		       uint64_t line_number)
{
	uint64_t start = seams->all.count ? seams->all.items[seams->all.count - 1].place : 1;
	bool is_seam = latest->place >= start && (goes_back || latest->place < seams->header);

	latest->place = place;
	if (!is_seam)
		return true;
	end_trace(seams);
	return array_add(&seams->all, (struct seam){seams->suspect, line_number});
}

bool seams_note_line(struct seams *seams, uint64_t lane, uint64_t ts, uint64_t place,
		     uint64_t line_number)
{
	struct latest *latest = map_obtain(&seams->lanes, lane, sizeof(*latest));

	if (!latest)
		return false;
	bool goes_back = ts < latest->ts;

	if (ts < seams->previous_ts && seams->since.has_any)
		suspect(seams, place);
	seams->previous_ts = latest->ts = ts;
	seams_note_time(seams, ts);
	return note_place(seams, latest, goes_back, place, line_number);
}

bool seams_note_timeless_line(struct seams *seams, uint64_t lane, uint64_t place,
			      uint64_t line_number)
{
	struct latest *latest = map_obtain(&seams->lanes, lane, sizeof(*latest));

	return latest && note_place(seams, latest, false, place, line_number);
}

void seams_restart(struct seams *seams)
{
	if (!seams->are_known) {
		suspect(seams, 0);
		end_trace(seams);
	}
	seams->are_known = true;
	seams->passed = seams->shift = 0;
}

bool seams_pass(struct seams *seams, uint64_t place)
{
	if (!seams->are_known || seams->passed == seams->all.count ||
	    seams->all.items[seams->passed].place > place)
		return false;
	seams->shift = seams->all.items[seams->passed++].shift;
	return true;
}

void seams_free(struct seams *seams)
{
	array_free(&seams->all);
	map_free_values(&seams->lanes);
}
