/* Interrupt handlers. A hard one is its CPU's; a soft one may be preempted, so is its task's. */
#include "model/irqs.h"

#include "model/sched/timeline.h"

#define DEEPEST_NESTING 4

struct open_irq {
	struct opening opening;
	const char *name;
	const void *source; /* the entry event's handler: an exit ends only its own kind */
	uint64_t number;
	uint64_t away_ns; /* the task's time off the CPU and in interrupts, at the start */
};

struct cpu_irqs {
	struct open_irq open[DEEPEST_NESTING];
	size_t depth;
	const char *latest; /* to end */
	const struct ktr_task *latest_task;
	uint64_t latest_end;
};

struct irqs {
	struct model *model;
	struct audience *audience;
	struct map *cpus, *hard_names, *soft_names;
	const char *unknown;
};

/* One pair of entry and exit events. */
struct handler {
	struct irqs *irqs;
	const char *name;
	const struct field *name_field, *entry_number, *exit_number;
};

static uint64_t away_ns(struct model *model, const struct ktr_task *task)
{
	struct ktr_split clock = timeline_clock(model, task);

	return clock.irq_ns + clock.runqueue_ns + clock.sleeping_ns;
}

static void close_irq(struct irqs *irqs, struct open_irq *irq, const struct ktr_event *exit,
		      bool is_soft)
{
	struct model *model = irqs->model;
	struct ktr_span span = {.name = irq->name, .is_soft = is_soft};
	bool was_open = irq->opening.is_open;

	if (!was_open && !exit)
		return;
	span_fill(model, &irq->opening, exit, &span);
	/* What other CPUs lost cannot matter to a handler that stayed on this one. */
	if (was_open && exit && span.cpu == exit->item.cpu)
		span.is_paired = model_cpu_intact_since(model, span.cpu, span.start_ns);
	if (span.is_paired) {
		uint64_t within = away_ns(model, irq->opening.task) - irq->away_ns;

		timeline_charge_irq(model, irq->opening.task,
				    span.duration_ns - MIN(within, span.duration_ns));
	}
	span_emit(model, irqs->audience, &irq->opening, &span);
}

static void open_irq(struct open_irq *irq, const struct ktr_event *event,
		     const struct handler *handler, const char *name)
{
	*irq = (struct open_irq){.name = name,
				 .source = handler,
				 .number = number_in(event, handler->entry_number),
				 .away_ns = away_ns(event->model, event->task)};
	span_open(&irq->opening, event);
}

static struct cpu_irqs *cpu_of(struct irqs *irqs, const struct ktr_event *event)
{
	return arena_map_at(irqs->model->arena, irqs->cpus, event->item.cpu,
			    sizeof(struct cpu_irqs));
}

static void abandon_above(struct irqs *irqs, struct cpu_irqs *cpu, size_t depth)
{
	while (cpu->depth > depth)
		close_irq(irqs, &cpu->open[--cpu->depth], NULL, false);
}

/* One more than the place of this handler's open entry, or 0. */
static size_t find_open(const struct cpu_irqs *cpu, const struct handler *handler, uint64_t number)
{
	size_t depth = cpu->depth;

	while (depth &&
	       (cpu->open[depth - 1].source != handler || cpu->open[depth - 1].number != number))
		depth--;
	return depth;
}

static void on_hard_entry(void *context, const struct ktr_event *event)
{
	const struct handler *handler = context;
	struct irqs *irqs = handler->irqs;
	struct cpu_irqs *cpu = cpu_of(irqs, event);
	uint64_t number = number_in(event, handler->entry_number);
	const char *name =
		handler->name_field ? text_in(event, handler->name_field) : handler->name;
	size_t stale = find_open(cpu, handler, number);

	if (stale || cpu->depth == DEEPEST_NESTING)
		abandon_above(irqs, cpu, stale ? stale - 1 : 0);
	open_irq(&cpu->open[cpu->depth++], event, handler, name);
	if (handler->name_field)
		arena_require(irqs->model->arena, map_put(irqs->hard_names, number, (void *)name));
}

static void on_hard_exit(void *context, const struct ktr_event *event)
{
	const struct handler *handler = context;
	struct irqs *irqs = handler->irqs;
	struct cpu_irqs *cpu = cpu_of(irqs, event);
	uint64_t number = number_in(event, handler->exit_number);
	size_t found = find_open(cpu, handler, number);

	if (found) {
		abandon_above(irqs, cpu, found);
		cpu->latest = cpu->open[found - 1].name;
		cpu->latest_task = event->task;
		cpu->latest_end = event->model->now;
		close_irq(irqs, &cpu->open[--cpu->depth], event, false);
		return;
	}
	struct open_irq lone = {.name = handler->name_field ? map_get(irqs->hard_names, number)
							    : handler->name};

	lone.name = lone.name ? lone.name : irqs->unknown;
	close_irq(irqs, &lone, event, false);
}

const char *softirq_name(struct arena *arena, int64_t vector)
{
	static const char *const names[SOFTIRQ_COUNT] = {"HI",      "TIMER",    "NET_TX",  "NET_RX",
							 "BLOCK",   "IRQ_POLL", "TASKLET", "SCHED",
							 "HRTIMER", "RCU"};

	return (uint64_t)vector < SOFTIRQ_COUNT
		       ? arena_intern(arena, bytes_of(names[vector]))
		       : arena_format(arena, "softirq %u", (unsigned)vector);
}

static const char *soft_name(struct irqs *irqs, uint64_t vector)
{
	struct arena *arena = irqs->model->arena;
	const char **name = arena_map_at(arena, irqs->soft_names, vector, sizeof(*name));

	if (!*name)
		*name = softirq_name(arena, (int64_t)vector);
	return *name;
}

static struct open_irq *softirq_of(const struct ktr_event *event)
{
	if (!event->task->thread->softirq)
		event->task->thread->softirq =
			thread_new(event->model, event->task, struct open_irq);
	return event->task->thread->softirq;
}

static void on_soft_entry(void *context, const struct ktr_event *event)
{
	const struct handler *handler = context;
	struct open_irq *irq = softirq_of(event);

	close_irq(handler->irqs, irq, NULL, true);
	open_irq(irq, event, handler,
		 soft_name(handler->irqs, number_in(event, handler->entry_number)));
}

static void on_soft_exit(void *context, const struct ktr_event *event)
{
	const struct handler *handler = context;
	struct open_irq *irq = softirq_of(event);
	const char *name = soft_name(handler->irqs, number_in(event, handler->exit_number));

	if (irq->name != name)
		close_irq(handler->irqs, irq, NULL, true);
	irq->name = name;
	close_irq(handler->irqs, irq, event, true);
}

const char *irqs_name_context(const struct ktr_event *event)
{
	const struct open_irq *soft = event->task->thread->softirq;
	uint32_t context = context_of(event);

	if (context & FLAG_NMI)
		return "NMI";
	if (!(context & FLAG_HARDIRQ))
		return soft && soft->opening.is_open ? soft->name : "softirq";
	const struct cpu_irqs *cpu = cpu_of(event->model->irqs, event);

	return cpu->depth ? cpu->open[cpu->depth - 1].name : "interrupt";
}

const char *irqs_latest(const struct ktr_event *event, uint64_t *ago_ns)
{
	const struct cpu_irqs *cpu = cpu_of(event->model->irqs, event);

	*ago_ns = event->model->now - cpu->latest_end;
	return cpu->latest_task == event->task &&
			       model_cpu_intact_since(event->model, event->item.cpu,
						      cpu->latest_end)
		       ? cpu->latest
		       : NULL;
}

const char *irqs_interrupting(struct model *model, const struct ktr_task *task, uint32_t cpu,
			      bool *is_soft)
{
	const struct cpu_irqs *hard = model->irqs ? map_get(model->irqs->cpus, cpu) : NULL;
	const struct open_irq *nested[] = {
		hard && hard->depth ? &hard->open[hard->depth - 1] : NULL, task->thread->softirq};

	for (size_t i = 0; i < COUNT_OF(nested); i++) {
		const struct open_irq *irq = nested[i];

		if (irq && irq->opening.is_open && irq->opening.task == task &&
		    model_cpu_intact_since(model, cpu, irq->opening.ts)) {
			*is_soft = irq == task->thread->softirq;
			return irq->name;
		}
	}
	return NULL;
}

static void finish(void *context)
{
	struct irqs *irqs = context;

	map_each (slot, irqs->cpus)
		abandon_above(irqs, slot->value, 0);
}

static void retire(void *context, struct ktr_task *task)
{
	if (task->thread->softirq)
		close_irq(context, task->thread->softirq, NULL, true);
}

/* `entry` is called STEM_entry. `number` names the field that both it and its exit have. */
static void listen_for_pair(struct irqs *irqs, const struct format *entry, const char *number,
			    const char *name_field)
{
	struct model *model = irqs->model;
	int stem = (int)(strlen(entry->name) - strlen("_entry"));
	const struct format *exit =
		model_format(model, arena_format(model->arena, "%s:%.*s_exit", entry->system, stem,
						 entry->name));
	struct handler *handler = arena_new(model->arena, struct handler);
	bool is_soft = !strcmp(entry->name, "softirq_entry");

	*handler = (struct handler){irqs,
				    arena_intern(model->arena, (struct bytes){entry->name, stem}),
				    format_field(entry, name_field), format_field(entry, number),
				    format_field(exit, number)};
	model_listen(model, entry, is_soft ? on_soft_entry : on_hard_entry, handler);
	model_listen(model, exit, is_soft ? on_soft_exit : on_hard_exit, handler);
}

void irqs_start(struct model *model)
{
	struct arena *arena = model->arena;

	if (model->irqs)
		return;
	struct irqs *irqs = model->irqs = arena_new(arena, struct irqs);

	*irqs = (struct irqs){model,
			      spans_audience(model, SPAN_IRQ),
			      arena_map(arena),
			      arena_map(arena),
			      arena_map(arena),
			      arena_format(arena, "[unknown]")};
	array_each (entry, &model->meta->catalog.formats) {
		const struct format *format = *entry;

		if (!strcmp(format->full_name, "irq:irq_handler_entry"))
			listen_for_pair(irqs, format, "irq", "name");
		else if (!strcmp(format->full_name, "irq:softirq_entry"))
			listen_for_pair(irqs, format, "vec", "");
		else if (!strcmp(format->full_name, "ipi:ipi_entry") ||
			 (!strcmp(format->system, "irq_vectors") &&
			  ends_with(format->name, "_entry")))
			listen_for_pair(irqs, format, "vector", "");
	}
	model_at_end(model, finish, irqs);
	model_at_retirement(model, retire, irqs);
}
