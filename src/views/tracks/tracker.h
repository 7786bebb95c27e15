/* What the files that turn a trace into tracks share. */
#pragma once

#include "engine/run.h"
#include "views/listing/lister.h"
#include "views/tracks/tracks.h"
#include "views/tracks/unknowns.h"

#define LONGEST_ARGUMENTS 500

/* What is kept from the start of something to its end, and then used again. */
struct scrap {
	struct scrap *next;
	uint64_t ts;
	char text[LONGEST_ARGUMENTS + 1];
};

struct tracker {
	struct analysis *analysis;
	struct arena *arena;
	struct model *model;
	const struct selector *selector;
	struct track_sink *sink;
	ARRAY(struct track *) tracks;
	struct map *by_key, *threads, *texts;
	struct map *function_names, *name_owners, *places, *stacks;
	struct scrap *spare;
	struct lister lister;
	struct buffer text;
	struct unknowns unknowns; /* for a sink that takes switches */
	uint64_t unknown;
	bool saw_switch;
};

const struct track *track_of_cpu(struct tracker *tracker, enum track_kind kind, uint32_t cpu);
const struct track *track_of_thread(struct tracker *tracker, enum track_kind kind,
				    const struct ktr_task *task, uint32_t cpu);
/* `name` goes by its address. */
const struct track *track_named(struct tracker *tracker, enum track_kind kind, const char *name,
				int32_t pid);

/* Takes a row with the trace's own times, and cuts it to the window. False if nothing is left. */
bool tracker_emit(struct tracker *tracker, struct track_row *row);
/* A counter has this value from now on. `name` goes by its address. */
void tracker_draw_value(struct tracker *tracker, const char *name, int32_t pid, double value);
/* Its name, and as much as tells it from others of that name. */
const char *tracker_function_name(struct tracker *tracker, const struct ktr_function *function);
/* The function that a thread waits in, or NULL. Takes NULL too. */
const char *tracker_place_of(struct tracker *tracker, const struct ktr_stack *stack);
/* What is missing gets a frame, as in a profile. Takes NULL too. */
const struct track_stack *tracker_whole_stack(struct tracker *tracker,
					      const struct ktr_stack *stack);

/* NULL if there is none, or if the sink has no use for it. */
static inline const struct track_stack *tracker_stack(struct tracker *tracker,
						      const struct ktr_stack *stack)
{
	return stack && tracker->sink->wants_stacks ? tracker_whole_stack(tracker, stack) : NULL;
}

struct scrap *scrap_take(struct tracker *tracker);
void scrap_return(struct tracker *tracker, struct scrap *scrap);

static inline struct named_value text_detail(const char *name, struct bytes text)
{
	return (struct named_value){text.size ? name : NULL, VALUE_TEXT, .text = text};
}

static inline struct named_value number_detail(const char *name, int64_t number)
{
	return (struct named_value){name, VALUE_NUMBER, true, .number = number};
}

/* Each starts one family of rows. */
void track_states(struct tracker *tracker);
void track_switches(struct tracker *tracker);
void track_spans(struct tracker *tracker);
void track_events(struct tracker *tracker);
