/* Replays a trace's dependencies with something made faster, and says how long it would take. */
#pragma once

#include "engine/analysis.h"

enum target_kind {
	TARGET_FUNCTION,
	TARGET_LOCK,
	TARGET_DISK,
	TARGET_PROCESS,
	TARGET_KINDS, /* the first of those that the name fits */
};

struct speedup {
	enum target_kind kind;
	struct bytes name;
	double factor;
};

/* The caller sets the first three, and the analysis's stream, options and registry. */
struct whatif {
	const char *span;               /* NULL for the whole command */
	const struct speedup *speedups; /* with none, candidates are ranked */
	size_t speedup_count;
	struct analysis analysis; /* its results are the answer */
};

/* "[KIND:]NAME=FACTORx". The text must last. */
int speedup_parse(struct speedup *speedup, const char *text, struct error *err);
int whatif_answer(struct whatif *whatif, struct error *err);
