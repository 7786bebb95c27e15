/* For views whose tables a board's recorder does without. It still records them, and has spans. */
#pragma once

#include <ktr/plugin.h>

static inline void refuse_without_reader(struct ktr_run *run, void *state)
{
	ktr_fail(run, "this ktr was built to record only\n"
		      "Use 'ktr record' with the same flag, and read the file with a full ktr.");
}

/* Wraps `start` and `finish`. */
#define IF_READER(function) (KTR_HAS_READER ? (function) : refuse_without_reader)
