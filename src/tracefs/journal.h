/*
 * The undo journal: a file that says how to take back each change to the kernel, written before the
 * change is made. It is replayed, last entry first, by the ktr that wrote it; by its guard process
 * if that ktr is killed; and by the next ktr if both are, which rebuilds a lost journal as far as
 * the kernel shows what it held.
 */
#pragma once

#include "tracefs/tracedir.h"

struct journal;

/* Forks the guard. `top` must outlive the journal. */
struct journal *journal_open(const struct tracedir *top, struct error *err);
/* Unique to this run, and fit to name an instance or a group of probes: "ktr_1234_9f3a". */
const char *journal_name(const struct journal *journal);
pid_t journal_guard(const struct journal *journal);

/* Each of these notes how to undo a change, then makes it. */

/* Makes an instance named after the journal, plus `suffix`. */
struct tracedir *journal_add_instance(struct journal *journal, const char *suffix,
				      struct error *err);
/*
 * Appends `definition` to `file`, which is "kprobe_events", "uprobe_events" or "dynamic_events".
 * `event` is the "group/name" that it defines. It is removed after the instances are.
 */
int journal_add_dynamic_event(struct journal *journal, const char *file, const char *event,
			      const char *definition, struct error *err);
/* Writes a file of the top level that holds one value, which is put back. */
int journal_set(struct journal *journal, const char *file, const char *value, struct error *err);
/* Writes an instance's option. If the kernel shares it with the top level, it is put back. */
int journal_set_option(struct journal *journal, const struct tracedir *instance, const char *file,
		       const char *value, struct error *err);
/* It is turned off again, unless someone has come to use it by then. */
int journal_turn_top_level_on(struct journal *journal, struct error *err);
/* For who needs it on. If another ktr has turned it on, the last of them to end turns it off. */
int journal_share_top_level(struct journal *journal, struct error *err);

/* These only note what to do to a file of the top level: write `text`, or append it. */
int journal_will_write(struct journal *journal, const char *file, const char *text,
		       struct error *err);
int journal_will_append(struct journal *journal, const char *file, const char *text,
			struct error *err);

/*
 * Undoes everything, and frees the journal, which may be NULL. Close the files of its instances
 * first. What cannot be undone is warned of, and stays in the file for `ktr reset`.
 */
void journal_undo(struct journal *journal, const struct warnings *warnings);

/* Waits until no other ktr is changing what instances share. Returns the lock. */
int journal_lock_shared_settings(const struct journal *journal, struct error *err);
/* For AUTO(journal_unlock). Closing is not enough, since a child may hold a copy. */
void journal_unlock_at(const int *lock);
/* Whether another ktr records from the top level, and so has noted that it will empty it. */
bool journal_another_has_borrowed(const struct journal *journal);

/* Leaves the changes in place when ktr ends, with `state` for whoever takes the journal up. */
int journal_keep(struct journal *journal, struct bytes state, struct error *err);
/* Replaces the state of one that was taken up. */
int journal_restate(struct journal *journal, struct bytes state, struct error *err);
bool journal_any_kept(void);
/* Takes up the journal that was kept, to undo it or to leave it again. */
struct journal *journal_resume(const struct tracedir *top, struct buffer *state, struct error *err);
/* Frees a journal that is kept, and undoes nothing. */
void journal_leave(struct journal *journal);

struct leftovers {
	unsigned running; /* journals of a ktr that is alive */
	unsigned kept;
	unsigned dead;  /* the rest */
	unsigned stuck; /* those that could not be undone in full */
};

enum sweep {
	SWEEP_NOTHING, /* only count */
	SWEEP_DEAD,
	SWEEP_KEPT_TOO,
};

/* Counts the journals on this machine, and undoes those chosen. */
struct leftovers journal_sweep(const struct tracedir *top, enum sweep sweep,
			       const struct warnings *warnings);
