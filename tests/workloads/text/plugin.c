/* A libtraceevent plugin for test:ping. The event's word tells it how to behave. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <traceevent/event-parse.h>
#include <unistd.h>

static unsigned long long twice(struct trace_seq *out, unsigned long long *arguments)
{
	return 2 * arguments[0];
}

static unsigned long long parity(struct trace_seq *out, unsigned long long *arguments)
{
	trace_seq_puts(out, arguments[0] % 2 ? "odd" : "even");
	return 0;
}

static int print_ping(struct trace_seq *out, struct tep_record *record, struct tep_event *event,
		      void *context)
{
	static int count;
	unsigned long long value;
	int length;
	const char *word = tep_get_field_raw(out, event, "word", record, &length, 1);

	tep_get_field_val(out, event, "value", record, &value, 1);
	if (!strcmp(word, "crash"))
		abort();
	for (volatile int spins = !strcmp(word, "hang"); spins;)
		;
	if (!strcmp(word, "rights"))
		trace_seq_printf(out, "open=%d", open("/etc/passwd", O_RDONLY));
	else if (!strcmp(word, "names"))
		trace_seq_printf(
			out, "%s in %s on %d",
			tep_data_comm_from_pid(event->tep, tep_data_pid(event->tep, record)),
			tep_find_function(event->tep, value), record->cpu);
	else
		trace_seq_printf(out, "ping %d of %llu;", ++count, value);
	return !strcmp(word, "more") ? 1 : !strcmp(word, "refuse") ? -1 : 0;
}

int TEP_PLUGIN_LOADER(struct tep_handle *tep);

int TEP_PLUGIN_LOADER(struct tep_handle *tep)
{
	const char *role = getenv("PING_PLUGIN");

	if (!role || !strcmp(role, "crash"))
		abort();
	if (!strcmp(role, "handler"))
		return tep_register_event_handler(tep, -1, "test", "ping", print_ping, NULL);
	tep_register_print_function(tep, twice, TEP_FUNC_ARG_LONG, "twice", TEP_FUNC_ARG_LONG,
				    TEP_FUNC_ARG_VOID);
	return tep_register_print_function(tep, parity, TEP_FUNC_ARG_STRING, "parity",
					   TEP_FUNC_ARG_LONG, TEP_FUNC_ARG_VOID);
}
