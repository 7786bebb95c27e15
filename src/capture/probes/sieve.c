#include "capture/probes/sieve.h"

#include <pthread.h>

#include "capture/probes/judge.h"
#include "file/census.h"
#include "file/probe_selection.h"

#define PATIENCE_NS NS_PER_S
/* Beyond this, events are lost, as they would be in the kernel's buffer. */
#define MOST_HELD_BYTES (sizeof(void *) << 26)
/* Above the kernel's events, and below the others of the system `ktr`. */
#define FILTERED_ID 0x7d00

#define FILTERED_FORMAT                                                                \
	"name: filtered\nID: %u\nformat:\n"                                            \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"         \
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"         \
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"                   \
	"\tfield:u64 cause;\toffset:8;\tsize:8;\tsigned:0;\n"                          \
	"\tfield:u64 " PROBE_FIELD_STACK ";\toffset:16;\tsize:8;\tsigned:0;\n"         \
	"\tfield:u64 " PROBE_FIELD_FIBER ";\toffset:24;\tsize:8;\tsigned:0;\n\n"       \
	"print fmt: \"cause=%%llu\", REC->cause\n"

struct filtered_event {
	uint16_t type;
	char other_common_fields[6];
	uint64_t cause, position, fiber;
};

struct held_batch {
	struct held_batch *next;
	struct batch batch;
	size_t bytes;
	size_t judged, sent; /* so many of its records */
	struct ruling rulings[];
};

struct held_list {
	struct held_batch *first, *last;
};

struct lane {
	uint64_t blocked_in; /* the last round in which one of its records had to wait */
	bool is_in_hole;
	uint64_t dropped_of; /* the thread whose event was its last, if that was dropped; else 0 */
};

/* A record that is up for judgement. */
struct item {
	uint64_t ts;
	uint32_t order; /* among those of one time: as they came, and stacks last */
	uint32_t index;
	struct held_batch *held;
};

struct sieve {
	struct sink sink;
	struct sink *onward;
	struct probe_rules rules;
	struct judge judge;
	uint32_t filtered_id, stack_id;
	struct field stack_cause;
	struct ids ftrace_stack_ids;

	pthread_mutex_t lock;
	struct held_list incoming; /* under the lock */
	_Atomic size_t bytes;
	_Atomic uint64_t lost;

	/* The rest belongs to the thread of the watermarks. */
	struct held_list held;
	ARRAY(struct item) items;
	struct map lanes;
	/* By thread, the ruling on its latest event: in this round, and in the one before. */
	struct map latest, earlier;
	uint64_t round, judged_to, sent_to, end_ts, dropped;
};

static struct sieve *sieve_of(struct sink *sink)
{
	return container_of(sink, struct sieve, sink);
}

static void append(struct held_list *list, struct held_list more)
{
	if (!more.first)
		return;
	*(list->first ? &list->last->next : &list->first) = more.first;
	list->last = more.last;
}

static void free_held(struct sieve *sieve, struct held_batch *held)
{
	sieve->bytes -= held->bytes;
	batch_free(&held->batch);
	free(held);
}

static int hold(struct sieve *sieve, const struct batch *batch, struct error *err)
{
	size_t count = batch->records.count, payloads = 0;
	struct held_batch *held = calloc(1, sizeof(*held) + count * sizeof(struct ruling));

	if (!held)
		return fail_memory(err);
	held->batch = (struct batch){batch->buffer, batch->cpu};
	array_each (record, &batch->records)
		payloads += record_is_event(record) ? record->size : 0;
	bool ok = array_reserve(&held->batch.records, count) &&
		  buffer_reserve(&held->batch.storage, payloads + 1);

	for (size_t i = 0; ok && i < count; i++)
		ok = batch_add_copy(&held->batch, &batch->records.items[i]);
	if (!ok) {
		free_held(sieve, held);
		return fail_memory(err);
	}
	held->bytes = payloads + count * (sizeof(struct record) + sizeof(struct ruling));
	sieve->bytes += held->bytes;
	pthread_mutex_lock(&sieve->lock);
	append(&sieve->incoming, (struct held_list){held, held});
	pthread_mutex_unlock(&sieve->lock);
	return 0;
}

static int take_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct sieve *sieve = sieve_of(sink);

	if (!batch->records.count)
		return 0;
	if (sieve->bytes < MOST_HELD_BYTES)
		return hold(sieve, batch, err);

	struct lane_census census = census_of_batch(batch);
	struct record loss = {batch->records.items[0].ts, .lost = census.events + census.lost,
			      .kind = RECORD_LOSS};

	sieve->lost += census.events;
	return hold(sieve, &(struct batch){batch->buffer, batch->cpu, {&loss, 1}}, err);
}

static int take_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct sieve *sieve = sieve_of(sink);

	array_each (entry, &news->catalog.formats) {
		const struct format *format = *entry;

		if (!strcmp(format->full_name, "ktr:stack") && format_field(format, "cause")) {
			sieve->stack_id = format->id;
			sieve->stack_cause = *format_field(format, "cause");
		}
		if (!strcmp(format->system, "ftrace") && ends_with(format->name, "_stack") &&
		    !array_add(&sieve->ftrace_stack_ids, format->id))
			return fail_memory(err);
	}
	sieve->end_ts = MAX(sieve->end_ts, meta_get_number(news, META_END));
	judge_note_tasks(&sieve->judge, news);
	return sink_meta(sieve->onward, news, err);
}

static bool is_stack(const struct sieve *sieve, const struct record *record)
{
	return sieve->stack_id && record->kind == sieve->stack_id;
}

static bool gather(struct sieve *sieve, struct held_batch *held, uint64_t until)
{
	for (; held->judged < held->batch.records.count; held->judged++) {
		const struct record *record = &held->batch.records.items[held->judged];
		bool comes_last = is_stack(sieve, record);
		struct item item = {record->ts, sieve->items.count | (uint32_t)comes_last << 31,
				    held->judged, held};

		if (record->ts >= until)
			break;
		if ((comes_last || rule_for(&sieve->rules, record->kind)) &&
		    !array_add(&sieve->items, item))
			return false;
	}
	return true;
}

static int by_time(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return COMPARE(a->ts, b->ts) ?: COMPARE(a->order, b->order);
}

static void follow_event(struct sieve *sieve, const struct record *stack, uint64_t thread,
			 struct ruling *ruling)
{
	struct ruling *event = map_get(&sieve->latest, thread) ?: map_get(&sieve->earlier, thread);

	if (!event || event->kind != field_number(&sieve->stack_cause, stack))
		return;
	ruling->fate = event->fate == FATE_WITHDRAWN ? FATE_DROPPED : event->fate;
	ruling->stack = event->stack;
	event->stack = event->fate == FATE_PENDING ? ruling : NULL;
}

static bool judge_item(struct sieve *sieve, const struct item *item)
{
	const struct batch *batch = &item->held->batch;
	const struct record *record = &batch->records.items[item->index];
	struct ruling *ruling = &item->held->rulings[item->index];
	uint64_t thread = thread_of_record(record, batch->cpu);

	if (is_stack(sieve, record)) {
		follow_event(sieve, record, thread, ruling);
		return true;
	}
	judge_event(&sieve->judge, record, batch->cpu, ruling);
	/* One that came too late may be gone by the next round. */
	return !sieve->stack_id || record->ts < sieve->judged_to ||
	       map_put(&sieve->latest, thread, ruling);
}

/* False when out of memory. */
static bool judge_round(struct sieve *sieve, uint64_t until)
{
	pthread_mutex_lock(&sieve->lock);
	append(&sieve->held, sieve->incoming);
	sieve->incoming = (struct held_list){0};
	pthread_mutex_unlock(&sieve->lock);

	map_free(&sieve->earlier);
	sieve->earlier = sieve->latest;
	sieve->latest = (struct map){0};
	sieve->items.count = 0;
	for (struct held_batch *held = sieve->held.first; held; held = held->next)
		if (!gather(sieve, held, until))
			return false;
	array_sort(&sieve->items, by_time);
	array_each (item, &sieve->items)
		if (!judge_item(sieve, item))
			return false;
	return true;
}

static bool add_stand_in(const struct sieve *sieve, const struct record *record, enum fate fate,
			 struct batch *out)
{
	const struct probe_rule *rule = rule_for(&sieve->rules, record->kind);
	struct filtered_event event = {0};

	if (fate == FATE_WITHDRAWN)
		event = (struct filtered_event){.cause = record->kind,
						field_number(rule->position, record),
						field_number(rule->fiber, record)};
	memcpy(&event, record->data, MIN(record->size, offsetof(struct filtered_event, cause)));
	event.type = sieve->filtered_id;
	return batch_add_copy(out, &(struct record){record->ts, .data = (const char *)&event,
						    sizeof(event), sieve->filtered_id});
}

/* A hole lasts until its lane's next record, so that one must not just go. */
static bool pass_record(struct sieve *sieve, struct lane *lane, const struct record *record,
			enum fate fate, struct batch *out)
{
	uint64_t thread = record_is_event(record) ? thread_of_record(record, out->cpu) : 0;
	bool ends_hole = lane->is_in_hole;

	if (thread && thread == lane->dropped_of &&
	    ids_contain(&sieve->ftrace_stack_ids, record->kind))
		fate = FATE_DROPPED;
	lane->dropped_of = fate == FATE_KEPT ? 0 : thread;
	lane->is_in_hole = !record_is_event(record);
	if (fate == FATE_KEPT)
		return batch_add_copy(out, record);
	if (fate == FATE_WITHDRAWN || ends_hole)
		return add_stand_in(sieve, record, fate, out);
	sieve->dropped++;
	return true;
}

static int send_start(struct sieve *sieve, struct held_batch *held, uint64_t until,
		      struct error *err)
{
	const struct batch *batch = &held->batch;
	CLEANUP(batch_free) struct batch out = {batch->buffer, batch->cpu};
	struct lane *lane =
		map_obtain(&sieve->lanes, map_pair(batch->buffer, batch->cpu), sizeof(*lane));

	if (!lane)
		return fail_memory(err);
	for (; lane->blocked_in != sieve->round && held->sent < batch->records.count;
	     held->sent++) {
		const struct record *record = &batch->records.items[held->sent];
		enum fate fate = held->rulings[held->sent].fate;

		if (held->sent == held->judged || record->ts >= until || fate == FATE_PENDING) {
			lane->blocked_in = sieve->round;
			break;
		}
		if (!pass_record(sieve, lane, record, fate, &out))
			return fail_memory(err);
	}
	sieve->onward->hurry = sieve->sink.hurry;
	return out.records.count ? sink_batch(sieve->onward, &out, err) : 0;
}

static int send_round(struct sieve *sieve, uint64_t until, struct error *err)
{
	struct held_batch *held = sieve->held.first;
	int status = 0;

	sieve->round++;
	sieve->held = (struct held_list){0};
	for (struct held_batch *next; held; held = next) {
		next = take(held->next);
		status = status ?: send_start(sieve, held, until, err);
		if (held->sent == held->batch.records.count)
			free_held(sieve, held);
		else
			append(&sieve->held, (struct held_list){held, held});
	}
	return status;
}

static int take_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	struct sieve *sieve = sieve_of(sink);

	if (!judge_round(sieve, ts))
		return fail_memory(err);
	uint64_t until = judge_catch_up(&sieve->judge, ts, false);

	if (sieve->judge.out_of_memory)
		return fail_memory(err);
	/* An event stays for one more round, in which its stack may come. */
	if (sieve->stack_id)
		until = MIN(until, sieve->judged_to);
	sieve->judged_to = ts;
	if (send_round(sieve, until, err))
		return -1;
	if (until <= sieve->sent_to)
		return 0;
	sieve->sent_to = until;
	return sink_watermark(sieve->onward, until, err);
}

int sieve_finish(struct sieve *sieve, struct error *err)
{
	if (!sieve)
		return 0;
	if (!judge_round(sieve, UINT64_MAX))
		return fail_memory(err);
	judge_catch_up(&sieve->judge, MAX(sieve->end_ts, sieve->judged_to), true);
	return sieve->judge.out_of_memory ? fail_memory(err) : send_round(sieve, UINT64_MAX, err);
}

struct sieve *sieve_new(struct meta *news, const char *clock, struct error *err)
{
	static const struct sink_ops ops = {take_meta, take_batch, take_watermark};
	CLEANUP(buffer_free) struct buffer format = {0};
	uint32_t id = FILTERED_ID;

	while (catalog_get(&news->catalog, id))
		id++;
	buffer_printf(&format, FILTERED_FORMAT, id);
	if (catalog_add(&news->catalog, "ktr", buffer_bytes(&format), news->abi, err))
		return NULL;

	struct sieve *sieve = calloc(1, sizeof(*sieve));

	if (!sieve) {
		(void)fail_memory(err);
		return NULL;
	}
	sieve->sink.ops = &ops;
	sieve->filtered_id = id;
	sieve->judge = (struct judge){&sieve->rules, clock_is_nanoseconds(clock) ? PATIENCE_NS : 0};
	pthread_mutex_init(&sieve->lock, NULL);
	return sieve;
}

struct probe_rules *sieve_rules(struct sieve *sieve)
{
	return &sieve->rules;
}

struct sink *sieve_sink(struct sieve *sieve, struct sink *onward)
{
	if (!sieve)
		return onward;
	sieve->onward = onward;
	return &sieve->sink;
}

struct sieve_totals sieve_totals(const struct sieve *sieve)
{
	return sieve ? (struct sieve_totals){sieve->dropped, sieve->lost}
		     : (struct sieve_totals){0};
}

void sieve_free(struct sieve *sieve)
{
	if (!sieve)
		return;
	append(&sieve->held, sieve->incoming);
	for (struct held_batch *held = sieve->held.first, *next; held; held = next) {
		next = held->next;
		free_held(sieve, held);
	}
	judge_free(&sieve->judge);
	rules_free(&sieve->rules);
	array_free(&sieve->items);
	ids_free(&sieve->ftrace_stack_ids);
	map_free_values(&sieve->lanes);
	map_free(&sieve->latest);
	map_free(&sieve->earlier);
	pthread_mutex_destroy(&sieve->lock);
	free(sieve);
}
