/* Adding time to a tree of causes, as the files that do so share it. */
#pragma once

#include "views/why/findings.h"

/* Time that is being added to a tree. */
struct walk {
	struct grove *grove;
	enum group group;
	bool is_contrast;
	bool is_timer_due; /* the sleeper should have been woken all along */
	uint64_t wakers_left, whole_ns;
	uint64_t began; /* a stretch that was under way then counts as one more */
};

/* The part of a stretch that lies between two moments. */
struct piece {
	const struct ktr_task *task;
	struct stretch of;
	uint64_t from, to;
};

typedef void piece_handler(const struct walk *walk, struct branch *parent,
			   const struct piece *piece);

static inline struct piece piece_between(const struct piece *piece, uint64_t from, uint64_t to)
{
	return (struct piece){piece->task, piece->of, from, to};
}

/* branches.c */

bool has_room_for(const struct grove *grove, size_t more);
struct branch *charge(const struct walk *walk, const struct piece *piece, struct branch_key key);
/* Adds all that is below `from`. */
void graft(const struct walk *walk, struct branch *onto, const struct branch *from);

/* causes.c */

/* What the past does not hold, before it or after, is a piece too. */
void walk_past(const struct walk *walk, const struct past *past, struct branch *parent,
	       struct piece whole, piece_handler *handle);
void add_samples(const struct walk *walk, struct branch *parent, const struct piece *piece);
void set_priority(struct branch_key *key, const struct ktr_task *task, const struct activity *is);

/* rivals.c */

/* Below a wait for a CPU, or for a timer's interrupt there: what that CPU did meanwhile. */
void add_rivals(const struct walk *walk, struct branch *parent, const struct piece *wait);
