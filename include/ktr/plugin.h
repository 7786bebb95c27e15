/*
 * ktr's plugin interface. An analysis takes events and spans, and makes tables; it never prints.
 *
 * All memory comes from the run, and is freed with it. No function here fails: when memory runs
 * out, the call does not return, and ktr ends the run with an error.
 *
 * Structs may grow at their ends in later releases, but for ktr_split and those that come in
 * arrays.
 */
#pragma once

#include "code.h"
#include "memory.h"
#include "produce.h"
#include "profile.h"

/* Changes only if an existing plugin could no longer work. */
#define KTR_ABI 1

enum ktr_need_flags {
	KTR_OPTIONAL = 1,     /* the analysis runs without it */
	KTR_MACHINE_WIDE = 2, /* a pid filter would hide too many of them */
	KTR_WITH_STACK = 4,   /* without such a need, spans and intervals come without stacks */
	KTR_ALTERNATIVE = 8,  /* any one of the needs so marked is enough */
	KTR_READ_ONLY = 16,   /* used where a trace has it, and not recorded */
	/* As KTR_WITH_STACK, if the recording begins with a 32-bit program on a 64-bit kernel. */
	KTR_WITH_STACK_IF_32_BIT = 32,
};

/*
 * Decides what `ktr record --NAME` records, and which traces `ktr report --NAME` accepts.
 * Some needs make their events, and must be KTR_OPTIONAL: "ktr:descriptor" and its like are
 * read from /proc, and "kprobe:NAME FUNCTION[|FUNCTION] FETCHES" gives the event "ktr_*:NAME".
 * In FETCHES, {STRUCT.MEMBER} stands for that offset, by the kernel's BTF.
 * "uprobe:NAME FUNCTION[|FUNCTION][&SYMBOL] FIELD=VALUE..." gives one too, in each binary of the
 * program that has such a function, and SYMBOL. A VALUE is a number, $stack or $arg1 to $arg9. With
 * "uprobe-return:" it may be $retval, and with "uprobe-stored:" $stored: the word that the function
 * left where its first argument points.
 */
struct ktr_need {
	const char *event; /* a pattern, as for -e; "probes" stands for any that ktr placed */
	unsigned flags;
	const char *filter; /* for the kernel, or NULL */
};

/* Where the first rows of its main table go in --summary, if the trace has what it needs. */
enum ktr_summary_place {
	KTR_NOT_IN_SUMMARY,
	KTR_SUMMARY_TOP,
	KTR_SUMMARY_MIDDLE,
	KTR_SUMMARY_END,
};

struct ktr_plugin {
	uint32_t abi, size; /* KTR_PLUGIN fills these in */
	const char *name;
	const char *summary; /* one line */
	/* What its value is called, or NULL for none. With "SPAN", it needs that span's events. */
	const char *argument;
	const struct ktr_need *needs; /* ends with a NULL event; may be NULL */
	const char *record_with;      /* flags that record its events, if `needs` does not */
	size_t state_size;            /* of the zeroed `state` that every callback gets */
	/* Says what to be called for. In `ktr top` each period is a run, and must ask the same. */
	void (*start)(struct ktr_run *run, void *state);
	void (*finish)(struct ktr_run *run, void *state); /* makes the tables */

	/* All of these may be left out. */
	const char *help;        /* of `ktr report --NAME`, in place of the summary */
	const char *record_help; /* gives it `ktr record --NAME` */
	enum ktr_summary_place in_summary;
	const char *summary_value; /* its argument there */
	const char *summary_title; /* over those rows in the HTML report, in place of the table's */
	const char *tab;           /* the title of its tab there, if the trace has what it needs */
	const char *span;          /* the kind that it makes: a word, which is then a SPAN */
	/*
	 * As `start`, for the callbacks that make its spans and counters, if anything wants those.
	 * It has a run and a state of its own, which go on through the periods of `ktr top`. It
	 * gets events whether they are selected or not, and makes no tables or notes.
	 */
	void (*produce)(struct ktr_run *run, void *state);
	const struct ktr_span_kind *spans; /* in place of `span`; ends with a NULL name */
};

/* Once in a file: KTR_PLUGIN(.name = "mine", .summary = "...", .start = start, ...); */
#ifdef KTR_BUILT_IN
#define KTR_PLUGIN(...)                                                                    \
	static const struct ktr_plugin *const ktr_built_in                                 \
		__attribute__((used, section("ktr_plugins"))) = &(const struct ktr_plugin) \
	{                                                                                  \
		KTR_ABI, sizeof(struct ktr_plugin), __VA_ARGS__                            \
	}
#else
#define KTR_PLUGIN(...)                        \
	__attribute__((visibility("default"))) \
	const struct ktr_plugin ktr_plugin = {KTR_ABI, sizeof(struct ktr_plugin), __VA_ARGS__}
#endif

/* For `start`. Callbacks get what the command line selects, in the order in which it ended. */
void ktr_on_event(struct ktr_run *run, const char *pattern,
		  void (*callback)(void *state, const struct ktr_event *event));
/* The same whatever is selected, to follow a state that was set before --from, or by any task. */
void ktr_on_every_event(struct ktr_run *run, const char *pattern,
			void (*callback)(void *state, const struct ktr_event *event));
/* Every hole, selected or not: once as it opens, and once as it closes. */
void ktr_on_loss(struct ktr_run *run, void (*callback)(void *state, const struct ktr_loss *loss));
/* `span` is a SPAN: "wakeup", "call:vfs_*", "irq_handler_entry..irq_handler_exit@irq". */
void ktr_on_span(struct ktr_run *run, const char *span,
		 void (*callback)(void *state, const struct ktr_span *span));
/* Each once, as the trace ends. */
void ktr_on_deadlock(struct ktr_run *run,
		     void (*callback)(void *state, const struct ktr_deadlock *deadlock));
/* `field` is "EVENT.FIELD" or "EVENT.FIELD[N]". False if it is of another form, or is a SPAN. */
bool ktr_on_value(struct ktr_run *run, const char *field,
		  void (*callback)(void *state, const struct ktr_value *value));
void ktr_on_hit(struct ktr_run *run, void (*callback)(void *state, const struct ktr_hit *hit));
void ktr_on_interval(struct ktr_run *run,
		     void (*callback)(void *state, const struct ktr_interval *interval));
/* The same for only some states, which is faster. `states` is a set of KTR_STATE_BIT(). */
void ktr_on_states(struct ktr_run *run, unsigned states,
		   void (*callback)(void *state, const struct ktr_interval *interval));

/* The value of `--NAME VALUE` or `--run NAME=VALUE`, or NULL. */
const char *ktr_argument(const struct ktr_run *run);
/* --min, which spans already obey; 0 if it was not given. */
uint64_t ktr_min_duration(const struct ktr_run *run);
/* Whether --stacks was given. */
bool ktr_wants_stacks(const struct ktr_run *run);
/* Whether --invert was given. */
bool ktr_wants_inverted(const struct ktr_run *run);
/* The value of --by, which may be a comma list, or NULL. */
const char *ktr_grouping(const struct ktr_run *run);
/* The name of the trace's clock, such as "mono"; "" if the trace does not say. */
const char *ktr_clock(const struct ktr_run *run);
/* Whether that counts ticks or events, so that the trace's times are no nanoseconds. */
bool ktr_counts_ticks(const struct ktr_run *run);
/* Whether it is one of ktr's own tasks, which profiles leave out, and was not asked for. */
bool ktr_task_is_hidden(const struct ktr_run *run, const struct ktr_task *task);

#define KTR_ALL_CPUS UINT32_MAX
#define KTR_END UINT64_MAX

/* Whether none of a CPU's events can be missing between that time and now. */
bool ktr_intact_since(const struct ktr_run *run, uint32_t cpu, uint64_t time_ns);
/*
 * How much of a stretch of a CPU's time is within --cpu, --from, --to and the period of `ktr top`.
 * In `finish`, `to_ns` may be KTR_END.
 */
uint64_t ktr_selected_ns(const struct ktr_run *run, uint32_t cpu, uint64_t from_ns, uint64_t to_ns);

/* For `finish`: how long the selected part of the trace is, less the time with tracing off. */
uint64_t ktr_duration(const struct ktr_run *run);
/* For `finish`: how many such events the trace has, selected or not. */
uint64_t ktr_event_count(const struct ktr_run *run, const char *pattern);
/* False if a pid filter hid the context switches of other tasks. */
bool ktr_sees_all_tasks(const struct ktr_run *run);
/*
 * For the callback of a wakeup or runqueue span: who ran meanwhile on the CPUs where its task
 * waited, longest first. Returns how many, or 0 if that is unknown.
 */
size_t ktr_wait_shares(struct ktr_run *run, const struct ktr_span *wait, struct ktr_share *shares,
		       size_t most);

#define KTR_PRINTF(at) __attribute__((format(printf, (at), (at) + 1)))

void *ktr_alloc(struct ktr_run *run, size_t size); /* zeroed */
/*
 * For `start`: one piece, zeroed at first, which each period of `ktr top` gets as the last left it.
 * It may hold numbers, and what events give. When ktr forgets what was under way, it starts anew.
 */
void *ktr_keep(struct ktr_run *run, size_t size);
/* Cut at 2,047 bytes. Equal texts have equal addresses. */
const char *ktr_format(struct ktr_run *run, const char *format, ...) KTR_PRINTF(2);
const char *ktr_show_duration(struct ktr_run *run, uint64_t ns);             /* "1.25 ms" */
const char *ktr_show_task(struct ktr_run *run, const struct ktr_task *task); /* "nginx-812" */
/* A remark beside the result: what was left out, or how to see more. */
void ktr_note(struct ktr_run *run, const char *format, ...) KTR_PRINTF(2);
/* The result is not to be trusted as it stands. Each text is shown once, and fails --strict. */
void ktr_warn(struct ktr_run *run, const char *format, ...) KTR_PRINTF(2);
/* The usual one for unpaired spans, if there are any. `what` is singular: "call". */
void ktr_note_unpaired(struct ktr_run *run, uint64_t count, const char *what);
/* Ends the run with an error. */
void ktr_fail(struct ktr_run *run, const char *format, ...) KTR_PRINTF(2) __attribute__((noreturn));
