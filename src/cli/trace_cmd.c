#include "cli/trace_cmd.h"

#include "cli/habits.h"
#include "session/destination.h"

#define RECORDERS " record start set stream profile "
#define ANY ""

enum operands {
	OPERANDS_STAY,
	OPERANDS_ARE_COMMAND,
	OPERANDS_ARE_PATTERNS,
	OPERANDS_ARE_TIMES,
	OPERAND_IS_OUTPUT,
	OPERANDS_ARE_STATEMENT,
	OPERANDS_GO,
};

struct verb {
	const char *name;
	const char *becomes; /* starts with ktr's command */
	enum operands operands;
	const char *then; /* a second command, or NULL */
	const char *note;
};

static const struct verb verbs[] = {
	{"record", "record", OPERANDS_ARE_COMMAND},
	{"start", "start", OPERANDS_ARE_COMMAND},
	{"set", "start", OPERANDS_ARE_COMMAND,
	 .note = "It sets all at once, and turns tracing on."},
	{"stream", "stream", OPERANDS_ARE_COMMAND},
	{"profile", "record", OPERANDS_ARE_COMMAND, "ktr report --summary"},
	{"extract", "extract"},
	{"show", "show"},
	{"snapshot", "show"},
	{"restart", "resume"},
	{"clear", "save -o /dev/null"},
	{"reset", "reset --all", .note = "It removes only what ktr has set up."},
	{"stack", "stack"},
	{"list", "list", OPERANDS_ARE_PATTERNS},
	{"options", "list plugins"},
	{"check-events", "list events --fields"},
	{"report", "report"},
	{"mem", "report --hist kmalloc.bytes_alloc --by call_site"},
	{"sqlhist", "hist", OPERANDS_ARE_STATEMENT,
	 .note = "It shows the result, and then removes what it has set up."},
	{"dump", "info"},
	{"convert", "export", OPERAND_IS_OUTPUT},
	{"split", "export", OPERANDS_ARE_TIMES},
	{"restore", "report", OPERANDS_GO,
	 .note = "A recording of ktr's needs no repair: it can be read after a crash."},
};

/* A flag that no rule names stays, if ktr's command has it. */
struct rule {
	const char *verbs, *flags;
	bool has_value;
	/* "%" is the value. With "ktr " first, it takes the place of the whole line. */
	const char *becomes;
	const char *note;
};

#define AT_WORST "For a trace of the worst case: ktr record -a --when 'wakeup > 1ms' --keep 1"
#define BY_TIME "ktr cuts by time: run it once for each part, with --from and --to."

static const struct rule rules[] = {
	{ANY, " --verbose ", false, ""},
	{RECORDERS, " -B ", true, "", "All goes into one instance, which is ktr's own."},
	{RECORDERS, " --module ", true, "-l :mod:%"},
	{RECORDERS, " -s --compression --cmdlines-size --file-version --temp ", true, ""},
	{RECORDERS, " -q --quiet -k -i --date --poll --stderr --no-filter --proc-map ", false, ""},
	{" profile ", " -S -G ", false, ""},
	{" profile ", " -o ", true, ""},
	{" extract ", " -k --date ", false, ""},
	{" show ", " -p ", false, "ktr stream -e EVENT"},
	{" snapshot ", " -s ", false, "ktr save"},
	{" reset clear restart ", " -B -b ", true, ""},
	{" reset clear restart ", " -a -d -t ", false, ""},
	{" list ", " -e ", false, "events"},
	{" list ", " -f ", false, "functions"},
	{" list ", " -t -p ", false, "tracers"},
	{" list ", " -C ", false, "clocks"},
	{" list ", " -P ", false, "plugins"},
	{" list ", " -F ", false, "--fields"},
	{" list ", " -c ", false, "ktr --version",
	 "ktr writes zstd, and reads zlib if that is listed."},
	{" check-events ", " -N ", false, ""},
	{" report ", " -q -L -V --ts-check --nodate --raw-ts ", false, ""},
	{" report ", " -w ", false, "--hist wakeup"},
	{" report ", " -r ", true, "-R"},
	{" report ", " -E --cpus --uname --first-event --last-event ", false, "ktr info"},
	{" report ", " --ts2secs --ts2ns ", true, "ktr record -C mono",
	 "ktr does not turn ticks into seconds, so record with a clock that has them."},
	{" report ", " --ts-offset ", true, "ktr report --align-ts",
	 "ktr lists one trace at a time, and can count from its first event."},
	{" dump ",
	 " -v --validate --summary --flyrecord --options --head-page --head-event --ftrace-events"
	 " --systems --events --kallsyms --printk --cmd-lines --clock --all ",
	 false, ""},
	{" sqlhist ", " -e ", false, ""},
	{" sqlhist ", " -n -t -B ", true, ""},
	{" sqlhist ", " -m -c -S ", true, "", AT_WORST},
	{" sqlhist ", " -s -T ", false, "", AT_WORST},
	{" convert ", " --compression ", true, ""},
	{" split ", " -C ", true, "--cpu %"},
	{" split ", " -s ", true, "--to +%s"},
	{" split ", " -m ", true, "--to +%ms"},
	{" split ", " -u ", true, "--to +%us"},
	{" split ", " -e -p ", true, "--to +1s", BY_TIME},
	{" split ", " -r ", false, "", BY_TIME},
	{" split ", " -c ", false, ""},
	{" restore ", " -c ", false, ""},
	{" restore ", " -o -i -t -k ", true, ""},
};

struct translation {
	const struct verb *verb;
	const struct command *command;
	char **next;
	struct buffer line, then, statement;
	const char *whole, *note;
	unsigned operands;
	bool differs;
	bool names_tasks, has_output, pairs_wakeups;
};

static const struct verb *verb_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		if (!strcmp(verbs[i].name, name))
			return &verbs[i];
	return NULL;
}

bool is_trace_cmd_command(const char *name)
{
	return verb_named(name);
}

static void add_word(struct buffer *line, const char *word)
{
	/* That is for paths, and would make one of a word like "-n". */
	if (*word == '-' && !strpbrk(word, " '"))
		buffer_printf(line, " %s", word);
	else
		add_path_for_shell(line, word);
}

/* "^sched.*" gives "sched*", and "read" gives "*read*". */
static void add_glob(struct buffer *line, const char *regex)
{
	CLEANUP(buffer_free) struct buffer glob = {0};

	if (*regex != '^' && !starts_with(regex, ".*"))
		buffer_add_char(&glob, '*');
	for (const char *at = regex; *at; at++)
		if (!strchr("^$", *at) && !starts_with(at, ".*"))
			buffer_add_char(&glob, *at == '.' ? '?' : *at);
	if (!ends_with(regex, "$") && !ends_with(regex, "*"))
		buffer_add_char(&glob, '*');
	add_word(line, buffer_text(&glob));
}

static void take_operand(struct translation *work, const char *word)
{
	enum operands kind = work->verb->operands;

	/* Without -F, trace-cmd records the whole machine while the command runs. */
	if (kind == OPERANDS_ARE_COMMAND && !work->operands && !work->names_tasks)
		buffer_add_text(&work->line, " -a");
	if (kind == OPERANDS_ARE_TIMES)
		buffer_add_text(&work->line, work->operands ? " --to" : " --from");
	if (kind == OPERAND_IS_OUTPUT)
		buffer_add_text(&work->line, " -o");
	work->has_output |= kind == OPERAND_IS_OUTPUT;
	work->operands++;
	if (kind == OPERANDS_ARE_PATTERNS)
		add_glob(&work->line, word);
	else if (kind == OPERANDS_ARE_STATEMENT)
		buffer_printf(&work->statement, "%s%s", work->statement.size ? " " : "", word);
	else if (kind != OPERANDS_GO)
		add_word(&work->line, word);
}

static void apply_rule(struct translation *work, const struct rule *rule, const char *value)
{
	const char *slot = strchr(rule->becomes, '%');

	work->differs = true;
	work->note = rule->note ? rule->note : work->note;
	work->pairs_wakeups |= !strcmp(rule->becomes, "--hist wakeup");
	if (starts_with(rule->becomes, "ktr "))
		work->whole = rule->becomes;
	else if (slot)
		buffer_printf(&work->line, " %.*s%s%s", (int)(slot - rule->becomes), rule->becomes,
			      value, slot + 1);
	else if (*rule->becomes)
		buffer_printf(&work->line, " %s", rule->becomes);
}

/* -H START,FIELD[,PID]/END,FIELD[,FLAGS] pairs two events. */
static bool take_hook(struct translation *work, const char *hook)
{
	char start[64], start_key[64], end[64], end_key[64];
	const char *slash = hook ? strchr(hook, '/') : NULL;

	if (!slash || sscanf(hook, "%63[^,],%63[^,/]", start, start_key) != 2 ||
	    sscanf(slash + 1, "%63[^,],%63[^,]", end, end_key) != 2)
		return false;
	buffer_printf(&work->line, " -e %s,%s", start, end);
	buffer_printf(&work->then, "%sktr report --hist %s..%s@%s", work->then.size ? "\n  " : "",
		      start, end, start_key);
	if (strcmp(start_key, end_key) != 0)
		buffer_printf(&work->then, "=%s", end_key);
	return work->differs = true;
}

static const char *take_value(struct translation *work, const char *joined)
{
	return joined ? joined : *work->next ? *work->next++ : NULL;
}

/* A span needs no list of its events, and the tests are all that matters of the filter. */
static void keep_wakeup_filter(struct translation *work, const char *filter)
{
	const char *colon = strchr(filter, ':');

	if (colon) {
		buffer_add_text(&work->line, " -F");
		add_word(&work->line, colon + 1 + strspn(colon + 1, " "));
	}
}

static bool keep_flag(struct translation *work, const char *spelling, const char *joined)
{
	struct flag flag = command_flag(work->command, spelling);
	bool has_value = flag.value && *flag.value != '[';
	const char *value = has_value ? take_value(work, joined) : NULL;

	if (!flag.apply || (has_value ? !value : joined != NULL))
		return false;
	work->names_tasks |= is_among(" -F -P -a ", spelling);
	work->has_output |= !strcmp(spelling, "-o");
	if (value && work->pairs_wakeups && !strcmp(spelling, "-F")) {
		keep_wakeup_filter(work, value);
		return true;
	}
	add_word(&work->line, spelling);
	if (value)
		add_word(&work->line, value);
	return true;
}

/* False if it is neither tool's. */
static bool take_flag(struct translation *work, const char *word)
{
	int length = word[1] == '-' ? (int)strcspn(word, "=") : 2;
	const char *spelling = TEXT("%.*s", length, word);
	const char *joined = word[length] ? word + length + (word[1] == '-') : NULL;

	if (!strcmp(spelling, "-H") && is_among(RECORDERS, work->verb->name))
		return take_hook(work, take_value(work, joined));
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		if ((*rule->verbs && !is_among(rule->verbs, work->verb->name)) ||
		    !is_among(rule->flags, spelling))
			continue;
		const char *value = rule->has_value ? take_value(work, joined) : "";

		if (!value || (joined && !rule->has_value && word[1] != '-'))
			return false;
		apply_rule(work, rule, value);
		return true;
	}
	return keep_flag(work, spelling, joined);
}

static bool take_words(struct translation *work)
{
	while (*work->next) {
		const char *word = *work->next++;
		bool is_commands = work->operands && work->verb->operands == OPERANDS_ARE_COMMAND;

		if (is_commands || *word != '-' || !word[1])
			take_operand(work, word);
		else if (strcmp(word, "--") != 0 && !take_flag(work, word))
			return false;
	}
	return true;
}

static void translation_free(struct translation *work)
{
	buffer_free(&work->line);
	buffer_free(&work->then);
	buffer_free(&work->statement);
}

/* It is the last resort, and there is something better to say. */
static void drop_pointer_to_help(struct error *err)
{
	char *last = strrchr(err->message, '\n');

	if (last && strstr(last, " --help'"))
		*last = '\0';
}

void advise_on_trace_cmd_line(char **words, struct error *err)
{
	const struct verb *verb = verb_named(words[0]);

	if (!verb)
		return;
	CLEANUP(translation_free)
	struct translation work = {
		verb, command_named(TEXT("%.*s", (int)strcspn(verb->becomes, " "), verb->becomes)),
		words + 1, .note = verb->note, .differs = !command_named(verb->name)};

	if (!take_words(&work)) {
		if (!command_named(verb->name))
			error_hint(err, "For what trace-cmd's does, see 'ktr %s --help'.",
				   work.command->name);
		return;
	}
	if (!work.differs)
		return;
	if (!strcmp(work.command->name, "export") && !work.has_output)
		buffer_add_text(&work.line, " -o out.dat");
	if (work.statement.size)
		add_word(&work.line, buffer_text(&work.statement));
	drop_pointer_to_help(err);
	error_hint(err, "To do what this line does in trace-cmd:");
	if (work.whole)
		error_hint(err, "  %s", work.whole);
	else
		error_hint(err, "  ktr %s%s", verb->becomes, buffer_text(&work.line));
	if (work.then.size || verb->then)
		error_hint(err, "  %s", work.then.size ? buffer_text(&work.then) : verb->then);
	if (work.note)
		error_hint(err, "%s", work.note);
}
