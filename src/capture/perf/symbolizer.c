#include "capture/perf/symbolizer.h"

#include <sched.h>

#include "base/thread.h"
#include "capture/placement.h"
#include "file/meta_codec.h"
#include "symbols/jit/runtimes.h"
#include "symbols/user/root_path.h"

#define OVERDUE_NS (900 * NS_PER_MS)
#define LONGEST_HOLD_NS (5 * NS_PER_S)
#define MOST_WARNINGS 10
#define MOST_ADVICE 3

/* A parser that spins must leave a CPU to the thread that would end it. */
static void place_parser(const struct part_context *context, pid_t parser, bool may_be_real_time,
			 enum urgency urgency)
{
	struct placement lesser = *context->plan->placement;

	lesser.priority = may_be_real_time ? MAX(lesser.priority - 1, 0) : 0;
	lesser.started.policy = SCHED_OTHER;
	lesser.started.priority = 0;
	if (parser)
		take_place(&lesser, parser, NULL, urgency);
}

static void watch_rules_parser(void *context, pid_t parser)
{
	place_parser(context, parser, true, URGENCY_READER);
}

/* Called with the lock. */
static void set_urgency(struct symbolizer *symbolizer, bool is_urgent)
{
	symbolizer->is_urgent = is_urgent;
	if (symbolizer->context)
		place_parser(symbolizer->context, symbolizer->parser, false,
			     is_urgent ? URGENCY_NORMAL : URGENCY_IDLE);
}

static void watch_names_parser(void *context, pid_t parser)
{
	struct symbolizer *symbolizer = context;

	pthread_mutex_lock(&symbolizer->lock);
	/* Its end is waited for. */
	if (!parser)
		place_parser(symbolizer->context, symbolizer->parser, false, URGENCY_NORMAL);
	symbolizer->parser = parser;
	set_urgency(symbolizer, symbolizer->is_urgent);
	pthread_mutex_unlock(&symbolizer->lock);
}

/* Each object's names are passed on at once, whatever the next one does. False to stop. */
static bool name_and_publish(struct symbolizer *symbolizer, struct object *object)
{
	CLEANUP(meta_free) struct meta news = {0};
	CLEANUP(buffer_free) struct buffer complaint = {0};
	bool ok = name_object(&symbolizer->namer, object, &news, &complaint);

	pthread_mutex_lock(&symbolizer->lock);
	meta_encode(&news, META_ALL, &symbolizer->findings);
	symbolizer->failed |= !ok || (complaint.size && !strings_add(&symbolizer->complaints,
								     buffer_text(&complaint)));

	bool goes_on = !symbolizer->is_ending;

	pthread_mutex_unlock(&symbolizer->lock);
	return goes_on;
}

static void do_round(struct symbolizer *symbolizer)
{
	array_each (id, &symbolizer->retired)
		parser_forget(&symbolizer->namer.parser, *id);
	array_each (object, &symbolizer->waiting)
		if (!name_and_publish(symbolizer, *object))
			break;
	pthread_mutex_lock(&symbolizer->lock);
	symbolizer->is_busy = false;
	pthread_cond_broadcast(&symbolizer->changed);
	pthread_mutex_unlock(&symbolizer->lock);
}

static bool await_round(struct symbolizer *symbolizer)
{
	pthread_mutex_lock(&symbolizer->lock);
	while (!symbolizer->is_busy && !symbolizer->is_ending)
		pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);

	bool goes_on = !symbolizer->is_ending;

	pthread_mutex_unlock(&symbolizer->lock);
	return goes_on;
}

static void *run(void *argument)
{
	struct symbolizer *symbolizer = argument;

	pthread_setname_np(pthread_self(), "ktr-naming");
	place_parser(symbolizer->context, gettid(), false, URGENCY_NORMAL);
	while (await_round(symbolizer))
		do_round(symbolizer);
	return NULL;
}

int symbolizer_start(struct symbolizer *symbolizer, struct objects *objects,
		     const struct part_context *context, struct error *err)
{
	struct error ignored; /* each binary then gets its warning */

	symbolizer->context = context;
	symbolizer->namer.clock =
		strcmp(plan_clock(context->plan), "mono") ? CLOCK_MONOTONIC_RAW : CLOCK_MONOTONIC;
	symbolizer->namer.parser.sandbox.job = (struct sandbox_job){
		.lend = lend_elf_file, .watch = watch_names_parser, .watcher = symbolizer};
	objects->parser.sandbox.job = (struct sandbox_job){
		"ktr-unwind", .watch = watch_rules_parser, .watcher = (void *)context};
	parser_start(&objects->parser, &ignored);
	parser_start(&symbolizer->namer.parser, &ignored);
	if ((errno = start_thread_without_signals(&symbolizer->thread, run, symbolizer)))
		return fail_errno(err, "cannot start the thread that names addresses");
	symbolizer->has_thread = true;
	return 0;
}

static bool take_fresh(struct symbolizer *symbolizer, struct objects *objects,
		       struct object *object)
{
	bool has_news = object->fresh.count;

	array_each (address, &object->fresh)
		if (!array_add(&object->unnamed, *address))
			return false;
	object->fresh.count = 0;
	if (object->jit && object->unnamed.count) {
		if (!jit_map_hand_over(object->jit, objects->now))
			return false;
		has_news |= object->jit->unread.count;
	}
	object->is_being_named = has_news;
	return !has_news || array_add(&symbolizer->waiting, object);
}

static bool begin_round(struct symbolizer *symbolizer, struct objects *objects)
{
	symbolizer->waiting.count = symbolizer->retired.count = 0;
	map_each (slot, &objects->by_id)
		if (!take_fresh(symbolizer, objects, slot->value))
			return false;
	if (!copy_ids(&symbolizer->retired, &objects->retired))
		return false;
	objects->retired.count = 0;
	objects->round++;
	symbolizer->namer.wants_variables = symbolizer->wants_variables;
	symbolizer->named_to = symbolizer->collected_at;
	symbolizer->collected_at = objects->now;
	symbolizer->is_busy = symbolizer->waiting.count || symbolizer->retired.count;
	if (!symbolizer->waiting.count)
		symbolizer->named_to = objects->now;
	pthread_cond_broadcast(&symbolizer->changed);
	return true;
}

bool symbolizer_collect(struct symbolizer *symbolizer, struct objects *objects)
{
	bool ok = true;

	/* The rings wait meanwhile, and the holder may be starving at idle priority. */
	if (pthread_mutex_trylock(&symbolizer->lock))
		return true;
	array_each (complaint, &objects->complaints)
		ok &= strings_add(&symbolizer->complaints, *complaint);
	strings_free(&objects->complaints);

	bool is_urgent =
		!symbolizer->has_thread ||
		(symbolizer->is_busy && (objects->now - symbolizer->collected_at >= OVERDUE_NS));

	if (is_urgent != symbolizer->is_urgent)
		set_urgency(symbolizer, is_urgent);
	if (!symbolizer->is_busy)
		ok &= begin_round(symbolizer, objects);
	else if (objects->now > LONGEST_HOLD_NS)
		symbolizer->named_to = MAX(symbolizer->named_to, objects->now - LONGEST_HOLD_NS);
	pthread_mutex_unlock(&symbolizer->lock);
	return ok;
}

static void complain(struct symbolizer *symbolizer, const char *complaint)
{
	const struct warnings *to = symbolizer->context ? symbolizer->context->warnings : NULL;

	if (++symbolizer->warnings <= MOST_WARNINGS)
		warn(to, "%s", complaint);
	else if (symbolizer->warnings == MOST_WARNINGS + 1)
		warn(to, "more binaries cannot be read, and are not listed");
}

bool symbolizer_run(struct symbolizer *symbolizer, struct meta *news)
{
	struct error ignored;

	if (!symbolizer->has_thread)
		do_round(symbolizer);
	pthread_mutex_lock(&symbolizer->lock);

	CLEANUP(buffer_free) struct buffer findings = symbolizer->findings;
	CLEANUP(strings_free) struct strings complaints = symbolizer->complaints;
	bool ok = !symbolizer->failed && !findings.failed;

	symbolizer->findings = (struct buffer){0};
	symbolizer->complaints = (struct strings){0};
	if (!symbolizer->is_busy)
		symbolizer->named_to = symbolizer->collected_at;
	pthread_mutex_unlock(&symbolizer->lock);
	array_each (complaint, &complaints)
		complain(symbolizer, *complaint);
	return ok && !meta_decode(news, buffer_bytes(&findings), &ignored);
}

uint64_t symbolizer_named_to(const struct symbolizer *symbolizer)
{
	return symbolizer->named_to;
}

static void end_thread(struct symbolizer *symbolizer, bool finishes_round)
{
	if (!symbolizer->has_thread)
		return;
	pthread_mutex_lock(&symbolizer->lock);
	set_urgency(symbolizer, true);
	while (finishes_round && symbolizer->is_busy)
		pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);
	symbolizer->is_ending = true;
	pthread_cond_broadcast(&symbolizer->changed);
	pthread_mutex_unlock(&symbolizer->lock);
	pthread_join(symbolizer->thread, NULL);
	symbolizer->has_thread = symbolizer->is_ending = false;
}

void symbolizer_hurry(struct symbolizer *symbolizer)
{
	end_thread(symbolizer, true);
}

void symbolizer_advise(const struct symbolizer *symbolizer, const struct objects *objects)
{
	unsigned count = 0;

	map_each (slot, &objects->by_id) {
		const struct object *object = slot->value;
		CLEANUP(buffer_free) struct buffer advice = {0};

		if (!object->lacks_names || !*object->jit->process.runtime ||
		    object->jit->code.entries.count || ++count > MOST_ADVICE)
			continue;
		advise_on_jit_names(&object->jit->process, '\n', &advice);
		warn(symbolizer->context->warnings, "the JIT code of process %u has no names\n%s",
		     object->jit->process.pid, buffer_text(&advice));
	}
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	end_thread(symbolizer, false);
	parser_close(&symbolizer->namer.parser);
	array_free(&symbolizer->waiting);
	ids_free(&symbolizer->retired);
	buffer_free(&symbolizer->findings);
	strings_free(&symbolizer->complaints);
}
