/*
 * The parser runs in a child: it crashes on some mistakes, and mounts tracefs where that is not
 * mounted, which the child does in a mount namespace of its own.
 */
#include "hist/sql.h"

#include <ctype.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <tracefs.h>

#include "base/io.h"

bool hist_is_statement(const char *subject)
{
	subject += strspn(subject, " \t\n");
	return !strncasecmp(subject, "select", strlen("select")) &&
	       isspace((uint8_t)subject[strlen("select")]);
}

static bool is_in_word(char c)
{
	return isalnum((uint8_t)c) || c == '_';
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; (at = strstr(at, word)); at++)
		if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
			return true;
	return false;
}

static bool translate(const struct formats *formats, const char *statement, const char *name,
		      struct trace_seq *out)
{
	struct tep_handle *tep = tep_alloc();
	char *complaint = NULL;

	if (!tep)
		return false;
	tep_set_loglevel(TEP_LOG_NONE);
	array_each (format, formats) {
		tep_set_long_size(tep, (*format)->abi.long_size);
		tep_parse_event(tep, (*format)->text, strlen((*format)->text), (*format)->system);
	}
	struct tracefs_synth *synth = tracefs_sql(tep, name, statement, &complaint);

	if (!synth) {
		trace_seq_puts(out, complaint ?: "");
		return false;
	}
	if (tracefs_synth_complete(synth))
		return !tracefs_synth_echo_cmd(out, synth);
	struct tracefs_hist *hist = tracefs_synth_get_start_hist(synth);

	return hist && !tracefs_hist_echo_cmd(out, NULL, hist, TRACEFS_HIST_CMD_START);
}

static __attribute__((noreturn)) void serve(const struct formats *formats, const char *statement,
					    const char *name, int reply)
{
	struct trace_seq out;

	trace_seq_init(&out);
	/* Whoever may not do this may not mount anything either. */
	if (!unshare(CLONE_NEWNS))
		mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
	bool ok = translate(formats, statement, name, &out);

	_exit(write_all(reply, out.buffer, out.len) || !ok);
}

/* Returns the child's status, or -1. */
static int ask_child(const struct formats *formats, const char *statement, const char *name,
		     struct buffer *reply)
{
	int ends[2], status = -1;

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	pid_t child = fork();

	if (!child)
		serve(formats, statement, name, ends[1]);
	close(ends[1]);
	for (char part[4096]; child > 0;) {
		ssize_t got = read_all(ends[0], part, sizeof(part));

		if (got <= 0)
			break;
		buffer_add(reply, part, (size_t)got);
	}
	close(ends[0]);
	return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

const char *sql_translate(struct design *design, const char *statement, const char *name)
{
	struct arena *arena = design->arena;
	struct formats formats = {0};
	struct buffer reply = {0};

	array_each (event, design_events(design))
		if (has_word(statement, strchr(*event, ':') + 1))
			*arena_push(arena, &formats) = design_format(design, *event);
	int status = ask_child(&formats, statement, name, &reply);

	if (status < 0)
		fail_errno(arena->err, "cannot start the parser of the statement");
	while (reply.size && reply.data[reply.size - 1] == '\n')
		reply.size--;
	const char *text = arena_intern(arena, buffer_bytes(&reply));

	buffer_free(&reply);
	if (status < 0)
		arena_escape(arena);
	if (status)
		design_fail(design,
			    "libtracefs does not accept the statement\n%s%s"
			    "Write SELECT FIELDS FROM EVENT [JOIN EVENT ON MATCH] [WHERE FILTER].\n"
			    "'ktr list events EVENT --fields' shows the fields.",
			    text, *text ? "\n" : "");
	return text;
}
