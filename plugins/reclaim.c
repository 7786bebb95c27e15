/* Tasks that stall to reclaim or compact memory, and those that the OOM killer ends. */
#include <string.h>

#include "reader.h"

#define MIGRATED "compaction:mm_compaction_migratepages"
#define VICTIM "oom:mark_victim"

enum {
	PAGES,
	FAILED
};

/* The data of both kinds of span. */
struct pages {
	uint64_t done, failed; /* reclaimed, or moved */
};

struct state {
	struct ktr_run *run;
	/* Of `produce`. */
	struct ktr_spans *reclaims, *compactions;
	const struct ktr_field *reclaimed, *migrated, *failed;
	/* Of `start`. */
	struct ktr_tally *stalls, *compactors;
	struct ktr_worst *worst;
	struct kill *kills, **last_kill;
	uint64_t kswapd_rounds;
};

struct kill {
	struct kill *next;
	uint64_t at, bytes;
	int32_t pid, score_adjustment;
	const struct ktr_task *victim, *invoker;
	const char *comm; /* NULL if the kernel tells only the pid */
};

static uint64_t key_of(const struct ktr_event *event)
{
	return (uintptr_t)ktr_event_task(event);
}

static const char *reclaim_name(const struct ktr_event *event)
{
	const char *name = ktr_event_name(event);

	return strstr(name, "_memcg_") ? "memcg" : strstr(name, "_node_") ? "node" : "direct";
}

static void on_reclaim_begin(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	ktr_spans_begin(state->reclaims, event, key_of(event), reclaim_name(event));
}

static void on_reclaim_end(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct ktr_open_span *open = ktr_spans_find(state->reclaims, key_of(event));

	if (open)
		((struct pages *)open->data)->done = ktr_event_number(event, state->reclaimed);
	ktr_spans_end(state->reclaims, event, key_of(event), reclaim_name(event));
}

static const char *compaction_name(const struct ktr_event *event)
{
	const char *comm = ktr_task_comm(ktr_event_task(event));

	return strncmp(comm, "kcompactd", strlen("kcompactd")) ? "direct" : "kcompactd";
}

static void on_compaction_begin(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	ktr_spans_begin(state->compactions, event, key_of(event), compaction_name(event));
}

static void on_migration(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct ktr_open_span *open = ktr_spans_find(state->compactions, key_of(event));
	struct pages *pages = open ? open->data : NULL;

	if (!pages)
		return;
	pages->done += ktr_event_number(event, state->migrated);
	pages->failed += ktr_event_number(event, state->failed);
}

static void on_compaction_end(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	ktr_spans_end(state->compactions, event, key_of(event), compaction_name(event));
}

static void produce(struct ktr_run *run, void *context)
{
	static const char *const kinds[] = {"direct", "memcg", "node"};
	struct state *state = context;

	*state = (struct state){run, ktr_spans_of(run, "reclaim"), ktr_spans_of(run, "compaction"),
				.migrated = ktr_field_of(run, MIGRATED, "nr_migrated"),
				ktr_field_of(run, MIGRATED, "nr_failed")};
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		const char *end = ktr_format(run, "vmscan:mm_vmscan_%s_reclaim_end", kinds[i]);

		state->reclaimed = state->reclaimed ?: ktr_field_of(run, end, "nr_reclaimed");
		ktr_on_every_event(run,
				   ktr_format(run, "vmscan:mm_vmscan_%s_reclaim_begin", kinds[i]),
				   on_reclaim_begin);
		ktr_on_every_event(run, end, on_reclaim_end);
	}
	ktr_on_every_event(run, "compaction:mm_compaction_begin", on_compaction_begin);
	ktr_on_every_event(run, MIGRATED, on_migration);
	ktr_on_every_event(run, "compaction:mm_compaction_end", on_compaction_end);
}

static void add(struct ktr_tally *tally, const char *key, const struct ktr_span *span)
{
	struct ktr_row *row = ktr_tally_span(tally, key, NULL, span);
	const struct pages *pages = ktr_span_data(span);

	row->sums[PAGES] += pages ? pages->done : 0;
	row->sums[FAILED] += pages ? pages->failed : 0;
}

static void add_stall(struct state *state, const char *kind, const struct ktr_span *span)
{
	struct ktr_span named = *span;

	named.name = kind;
	add(state->stalls, kind, span);
	ktr_worst_offer(state->worst, &named);
}

static void on_reclaim(void *state, const struct ktr_span *span)
{
	add_stall(state, span->name, span);
}

static void on_compaction(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	add(state->compactors, span->name, span);
	if (!strcmp(span->name, "direct"))
		add_stall(state, span->kind, span);
}

static void on_kswapd(void *context, const struct ktr_event *event)
{
	((struct state *)context)->kswapd_rounds++;
}

static uint64_t victims(struct ktr_run *run, const struct ktr_event *event, const char *field)
{
	return ktr_event_number(event, ktr_field_of(run, VICTIM, field));
}

static void on_victim(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct ktr_run *run = state->run;
	struct kill *kill = *state->last_kill = ktr_alloc(run, sizeof(*kill));
	int32_t pid = (int32_t)victims(run, event, "pid");
	uint64_t kb = victims(run, event, "anon_rss") + victims(run, event, "file_rss") +
		      victims(run, event, "shmem_rss");
	const struct ktr_field *comm = ktr_field_of(run, VICTIM, "comm");

	*kill = (struct kill){NULL,
			      ktr_event_time(event),
			      kb * 1024,
			      pid,
			      (int32_t)victims(run, event, "oom_score_adj"),
			      ktr_task_of(run, pid),
			      ktr_event_task(event),
			      comm ? ktr_event_text(event, comm) : NULL};
	state->last_kill = &kill->next;
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	*state = (struct state){run, .stalls = ktr_tally_merging(ktr_tally_new(run, "pid", true)),
				ktr_tally_new(run, NULL, false), ktr_worst_new(run),
				.last_kill = &state->kills};
	ktr_on_span(run, "reclaim", on_reclaim);
	ktr_on_span(run, "compaction", on_compaction);
	ktr_on_event(run, "vmscan:mm_vmscan_kswapd_wake", on_kswapd);
	ktr_on_event(run, VICTIM, on_victim);
}

/* Returns how many were unpaired. */
static uint64_t make_stalls(struct ktr_run *run, struct ktr_tally *tally)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"kind", "KIND", KTR_TEXT},
		{"", "STALLS", KTR_STATS, KTR_SORTS},
		{"pages", "PAGES", KTR_COUNT},
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO | KTR_WIDE},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "stalls", "Memory stalls", columns, tally);
	bool has_moves = ktr_event_count(run, MIGRATED);
	uint64_t unpaired = 0;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		ktr_put_group(table, row->group);
		ktr_put_text(table, row->key);
		ktr_put_stats(table, row->stats);
		ktr_put_number_if(table, has_moves || strcmp(row->key, "compaction") != 0,
				  row->sums[PAGES]);
		ktr_put_number(table, row->unpaired);
		unpaired += row->unpaired;
	}
	return unpaired;
}

static void make_compaction(struct ktr_run *run, struct ktr_tally *tally)
{
	static const struct ktr_column columns[] = {
		{"kind", "BY", KTR_TEXT},
		{"", "COUNT", KTR_STATS, KTR_SORTS},
		{"moved_pages", "MOVED", KTR_COUNT},
		{"failed_pages", "FAILED", KTR_COUNT},
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "compaction", "Compaction", columns, NULL);
	bool has_moves = ktr_event_count(run, MIGRATED);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		ktr_put_text(table, row->key);
		ktr_put_stats(table, row->stats);
		ktr_put_number_if(table, has_moves, row->sums[PAGES]);
		ktr_put_number_if(table, has_moves, row->sums[FAILED]);
		ktr_put_number(table, row->unpaired);
	}
}

static const char *name_of(const struct kill *kill)
{
	return kill->comm ? kill->comm : kill->victim ? ktr_task_comm(kill->victim) : "?";
}

static void make_kills(struct ktr_run *run, const struct kill *first)
{
	static const struct ktr_column columns[] = {
		{"at_ns", "AT", KTR_TIME},
		{"pid", "PID", KTR_INTEGER},
		{"comm", "VICTIM", KTR_TEXT},
		{"resident_bytes", "RESIDENT", KTR_BYTES},
		{"oom_score_adj", "SCORE ADJ", KTR_INTEGER},
		{"invoked_by", "INVOKED BY", KTR_TEXT, KTR_DETAIL},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "oom_kills", "OOM kills", columns, NULL);
	unsigned long long count = 0;

	for (const struct kill *kill = first; kill; kill = kill->next, count++) {
		ktr_put_number(table, kill->at);
		ktr_put_number(table, kill->pid);
		ktr_put_text(table, name_of(kill));
		ktr_put_number_if(table, kill->comm, kill->bytes);
		ktr_put_number_if(table, kill->comm, kill->score_adjustment);
		ktr_put_task(table, kill->invoker);
	}
	/* A summary has only the first table. */
	if (count)
		ktr_note(run, "The OOM killer ended %s-%d%s.", name_of(first), first->pid,
			 count > 1 ? ktr_format(run, " and %llu more", count - 1) : "");
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	ktr_note_unpaired(run, make_stalls(run, state->stalls), "stall");
	make_compaction(run, state->compactors);
	make_kills(run, state->kills);
	ktr_worst_table(state->worst, "worst_stalls", "Longest stalls", NULL);
	if (state->kswapd_rounds)
		ktr_note(run, "kswapd began %llu round%s of reclaim in the background.",
			 (unsigned long long)state->kswapd_rounds,
			 state->kswapd_rounds == 1 ? "" : "s");
}

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)
#define ENOUGH (KTR_MACHINE_WIDE | KTR_ALTERNATIVE)

/* Whoever runs out of memory may not be who used it up. */
static const struct ktr_need needs[] = {
	{"vmscan:mm_vmscan_direct_reclaim_*", ENOUGH},
	{"vmscan:mm_vmscan_memcg_reclaim_*", ENOUGH},
	{"vmscan:mm_vmscan_node_reclaim_*", ENOUGH},
	{"vmscan:mm_vmscan_kswapd_wake", EVERYWHERE},
	{"compaction:mm_compaction_begin", ENOUGH},
	{"compaction:mm_compaction_end", EVERYWHERE},
	{MIGRATED, EVERYWHERE},
	{VICTIM, ENOUGH},
	{0},
};

static const struct ktr_span_kind spans[] = {
	{"reclaim", KTR_OF_TASK, sizeof(struct pages)},
	{"compaction", KTR_OF_TASK, sizeof(struct pages)},
	{0},
};

KTR_PLUGIN(.name = "reclaim", .summary = "stalls for memory by task, compaction and OOM kills",
	   .needs = needs, .state_size = sizeof(struct state), .start = IF_READER(start),
	   .finish = IF_READER(finish),
	   .record_help = "memory reclaim, compaction and OOM kills, of the whole machine",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Reclaim", .produce = produce, .spans = spans);
