/*
 * How a command that `ktr browse` runs, in a child, gets the open trace and sends its results back.
 * They go as frames: a byte for the type, eight for the size, and the content.
 */
#pragma once

#include "cli/input.h"
#include "render/graph.h"
#include "render/listing.h"
#include "render/results.h"

#define FRAME_HEADER_SIZE 9

enum frame_type {
	FRAME_PROGRESS, /* a byte: how many percent of the trace this pass has read */
	FRAME_SUMMARY,  /* the text above a summary's tables */
	FRAME_RESULTS,  /* as results_pack() makes them */
	FRAME_GRAPH,    /* the titles of its columns */
	FRAME_LINE,     /* a struct relayed_line, a function and a NUL, and the text */
};

enum relayed_kind {
	RELAYED_EVENT,
	RELAYED_MORE, /* a further line of that */
	RELAYED_LOSS,
	RELAYED_CALL,
	RELAYED_OPENING,
	RELAYED_CLOSING,
};

/* Of the listing or the call graph. */
struct relayed_line {
	uint64_t start_ns, duration_ns;
	int32_t pid;
	uint32_t cpu, depth;
	uint32_t duration_at, code_at; /* in the text of a graph */
	uint8_t kind;
	bool has_duration;
};

struct relay {
	/* Set by the browser, the rest being zero. */
	struct outlet outlet;
	const struct input *input;
	struct source *source; /* which was opened for that input */

	unsigned percent;
	struct outlet line;
	struct graph_renderer graph;
	struct graph_sink graph_sink;
	struct listing_renderer listing;
	struct listing_sink plain_listing;
	uint64_t event_time;
};

/* Leaves `*source` NULL if the input needs it opened in another way. Fails for another trace. */
int relay_lend_source(struct relay *relay, const struct input *input, struct source **source,
		      struct error *err);
/* False once the browser has gone. */
bool relay_progress(struct relay *relay, const struct source *source);
void relay_results(struct relay *relay, const struct showing *showing);
struct graph_sink *relay_graph(struct relay *relay, struct time_style time);
struct listing_sink *relay_listing(struct relay *relay, struct listing_style style);
