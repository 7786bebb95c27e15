/* An instance that a recording uses: one of its own, or the top level, borrowed. */
#pragma once

#include "capture/plan.h"
#include "tracefs/journal.h"

/* One whose `dir` is NULL is not in use. */
struct instance {
	struct tracedir *dir;
	struct journal *journal;
	bool is_borrowed;    /* so that each change goes through the journal */
	bool follows_tasks;  /* it has a pid filter */
	bool starts_at_exec; /* a trigger will turn it on */
};

/* Both leave tracing off. Borrowing fails if someone uses the top level; `purpose` says what for.
 */
int instance_create(struct instance *instance, struct journal *journal, const char *suffix,
		    struct error *err);
int instance_borrow(struct instance *instance, struct journal *journal, const char *purpose,
		    struct error *err);
void instance_close(struct instance *instance);

/* Writes a file that holds one value. */
int instance_set(const struct instance *instance, const char *file, const char *value,
		 struct error *err);
/* A core option. One that the kernel lacks counts as off. */
int instance_set_option(const struct instance *instance, const char *name, bool on,
			struct error *err);
/* Appends to a list that was empty. */
int instance_add(const struct instance *instance, const char *file, const char *text,
		 struct error *err);
/* Sets the size, the CPUs (empty for all), and each option that an instance would otherwise
 * inherit. */
int instance_configure(const struct instance *instance, const struct ids *cpus, uint64_t size,
		       struct error *err);
