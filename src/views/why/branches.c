/* The tree of causes: stretches that are alike are summed up in one branch. */
#include "model/sched/senders.h"
#include "views/why/walk.h"

/* Beyond this many, small branches with many siblings are told apart by their cause alone. */
#define MOST_BRANCHES 100000
#define MANY_SIBLINGS 64
#define SMALL_SHARE 1000

static uint64_t hash_of(const struct branch_key *key)
{
	const uint64_t words[] = {
		(uintptr_t)key->parent,
		(uintptr_t)key->task,
		(uintptr_t)key->other,
		(uintptr_t)key->irq,
		(uintptr_t)key->text,
		(uintptr_t)key->stack,
		(uintptr_t)key->waking,
		map_pair(key->cause << 16 | key->role << 8 | key->stall, key->priority)};
	uint64_t hash = 0;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15ULL;
	return hash;
}

bool has_room_for(const struct grove *grove, size_t more)
{
	return grove->branches->count + more <= MOST_BRANCHES;
}

static bool is_small(const struct walk *walk, uint64_t ns)
{
	return walk->is_contrast || ns <= walk->whole_ns / SMALL_SHARE;
}

static struct branch *branch_for(struct grove *grove, struct branch_key key, bool may_coarsen)
{
	struct arena *arena = grove->run->arena;
	uint64_t hash = hash_of(&key);
	struct branch *branch;

	while ((branch = map_get(grove->branches, hash)) &&
	       memcmp(&branch->is, &key, sizeof(key)) != 0)
		hash++;
	if (branch)
		return branch;
	if (may_coarsen && !has_room_for(grove, 1) && key.parent->children.count >= MANY_SIBLINGS)
		return branch_for(grove,
				  (struct branch_key){key.parent, .text = "in further ways",
						      .cause = key.cause, .role = key.role,
						      .stall = key.stall},
				  false);
	branch = arena_map_add(arena, grove->branches, hash, sizeof(*branch));
	branch->is = key;
	return *arena_push(arena, &key.parent->children) = branch;
}

static void keep_if_longest(struct branch *branch, const struct stretch *stretch)
{
	if (stretch->end - stretch->start >= branch->longest.end - branch->longest.start)
		branch->longest = *stretch;
}

struct branch *charge(const struct walk *walk, const struct piece *piece, struct branch_key key)
{
	if (!key.text || !*key.text)
		key.text = "";
	struct branch *branch =
		branch_for(walk->grove, key, is_small(walk, piece->to - piece->from));

	branch->ns[walk->group] += piece->to - piece->from;
	if (piece->from == piece->of.start || piece->from == walk->began) {
		branch->count[walk->group]++;
		branch->retransmits += piece->of.woken.retransmits;
		branch->has_more_retransmits |= piece->of.woken.retransmits == MOST_RETRANSMITS;
	}
	if (walk->group == GROUP_SLOW)
		keep_if_longest(branch, &piece->of);
	return branch;
}

void graft(const struct walk *walk, struct branch *onto, const struct branch *from)
{
	array_each (child, &from->children) {
		struct branch_key key = (*child)->is;

		key.parent = onto;
		struct branch *branch =
			branch_for(walk->grove, key, is_small(walk, (*child)->ns[0]));

		branch->ns[0] += (*child)->ns[0];
		branch->count[0] += (*child)->count[0];
		branch->retransmits += (*child)->retransmits;
		branch->has_more_retransmits |= (*child)->has_more_retransmits;
		keep_if_longest(branch, &(*child)->longest);
		graft(walk, branch, *child);
	}
}

/* Rounds so that the shares add up. */
static void share_out(struct branch *branch, enum group group)
{
	uint64_t samples = 0, counted = 0, given = 0;

	array_each (child, &branch->children)
		samples += (*child)->count[group];
	array_each (child, &branch->children) {
		counted += (*child)->count[group];
		uint64_t due = !samples ? 0
			       : counted == samples
				       ? branch->ns[group]
				       : branch->ns[group] / samples * counted +
						 branch->ns[group] % samples * counted / samples;

		(*child)->ns[group] = due - given;
		given = due;
	}
}

static int longest_first(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;

	return a->ns[0] != b->ns[0] ? COMPARE(b->ns[0], a->ns[0])
				    : COMPARE(a->longest.start, b->longest.start);
}

void causes_settle(struct branch *root)
{
	if (root->children.count && root->children.items[0]->is.role == ROLE_SAMPLE)
		for (enum group group = 0; group < GROUPS; group++)
			share_out(root, group);
	array_sort(&root->children, longest_first);
	array_each (child, &root->children)
		causes_settle(*child);
}
