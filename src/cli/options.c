/* getopt_long would take abbreviations, which a later flag could break, and keeps global state. */
#include "cli/command.h"

#include "base/suggest.h"
#include "base/units.h"
#include "cli/habits.h"
#include "engine/registry.h"
#include "event/record.h"
#include "tracefs/tracedir.h"

struct parser {
	const struct command *command;
	char *settings;
	char **next;
	struct strings plugin_files; /* those named so far */
	struct registry registry;    /* filled only for a flag that ktr itself lacks */
};

int set_true(void *target, const char *value, struct error *err)
{
	*(bool *)target = true;
	return 0;
}

int set_text(void *target, const char *value, struct error *err)
{
	*(const char **)target = value;
	return 0;
}

int set_count(void *target, const char *value, struct error *err)
{
	if (parse_count(value, UINT32_MAX, target, err))
		return -1;
	return *(uint64_t *)target ? 0 : fail_usage(err, "must be at least 1");
}

int set_duration(void *target, const char *value, struct error *err)
{
	return parse_duration(value, 0, target, err);
}

int add_text(void *target, const char *value, struct error *err)
{
	return strings_add(target, value) ? 0 : fail_memory(err);
}

int add_pids(void *target, const char *value, struct error *err)
{
	return parse_ids(value, INT32_MAX, target, err);
}

int add_cpus(void *target, const char *value, struct error *err)
{
	return parse_ids(value, MAX_CPUS - 1, target, err);
}

int ignore_flag(void *target, const char *value, struct error *err)
{
	return 0;
}

static bool is_spelled(const struct flag *flag, const char *spelling)
{
	if (spelling[1] == '-')
		return flag->name && !strcmp(flag->name, spelling + 2);
	return flag->letter == spelling[1];
}

/* False if the analysis has no flag of this family. */
static bool flag_of_analysis(const struct flag *family, const struct ktr_plugin *plugin,
			     struct flag *flag)
{
	*flag = *family;
	flag->detail = flag->name = plugin->name;
	return family->of_analysis(plugin, flag);
}

const struct flag *flag_next(struct flag_walk *walk)
{
	for (; walk->next->of_analysis; walk->next++, walk->analysis = 0)
		for (const struct ktr_plugin *plugin; (plugin = built_in_plugin(walk->analysis++));)
			if (flag_of_analysis(walk->next, plugin, &walk->flag))
				return &walk->flag;
	return walk->next->apply ? walk->next++ : NULL;
}

struct flag command_flag(const struct command *command, const char *spelling)
{
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		struct flag_walk walk = {group->flags};

		for (const struct flag *flag; (flag = flag_next(&walk));) {
			struct flag found = *flag;

			found.offset += group->offset;
			if (is_spelled(flag, spelling))
				return found;
		}
	}
	return (struct flag){0};
}

/* The command's flag that stands for those of analyses, with its offset as above; or zeroed. */
static struct flag family_of(const struct command *command)
{
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->apply; flag++) {
			struct flag found = *flag;

			found.offset += group->offset;
			if (flag->of_analysis)
				return found;
		}
	}
	return (struct flag){0};
}

/* Of an installed plugin, or of one that a --plugin before it names. */
static int find_loaded_flag(struct parser *parser, const char *name, struct flag *flag,
			    struct error *err)
{
	struct flag family = family_of(parser->command), found;

	if (!family.apply)
		return 0;
	if (registry_fill_with(&parser->registry, &parser->plugin_files, NULL, err))
		return -1;
	array_each (entry, &parser->registry.entries)
		if (!strcmp(entry->plugin->name, name) &&
		    flag_of_analysis(&family, entry->plugin, &found))
			*flag = found;
	return 0;
}

bool flag_needs_value(struct flag flag)
{
	return flag.value && flag.value[0] != '[';
}

bool flag_takes_next_word(const struct command *command, const char *word)
{
	if (word[1] == '-')
		return flag_needs_value(command_flag(command, word));
	for (const char *at = word + 1; *at; at++) {
		struct flag flag = command_flag(command, (char[]){'-', *at, '\0'});

		if (!flag.apply || flag.value)
			return flag_needs_value(flag) && !at[1];
	}
	return false;
}

static bool suggest_flags(const struct command *command, const char *name, struct error *err)
{
	struct suggest suggest = {.wanted = name};
	char shown[64];

	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		struct flag_walk walk = {group->flags};

		for (const struct flag *flag; (flag = flag_next(&walk));) {
			if (flag->name && flag->help) {
				snprintf(shown, sizeof(shown), "--%s", flag->name);
				suggest_offer_as(&suggest, flag->name, shown);
			}
		}
	}
	suggest_hint(&suggest, err);
	return suggest.count;
}

/* `spelling` is "-x" or "--name", and `rest` what follows it in the same word, or NULL. */
static int find_flag(struct parser *parser, const char *spelling, const char *rest,
		     struct flag *flag, struct error *err)
{
	const struct command *command = parser->command;

	*flag = command_flag(command, spelling);
	if (!flag->apply && spelling[1] == '-' && find_loaded_flag(parser, spelling + 2, flag, err))
		return -1;
	if (flag->apply)
		return refuse_habit(command, spelling, rest ? rest : *parser->next, rest, err) ? -1
											       : 0;
	fail_usage(err, "%s has no option %s", command->name, spelling);
	if (!advise_on_flag(command, spelling, err) && !suggest_flags(command, spelling + 2, err))
		advise_on_owner(spelling, err);
	error_hint(err, "See 'ktr %s --help'.", command->name);
	return -1;
}

static int apply(struct parser *parser, const struct flag *flag, const char *spelling,
		 const char *value, struct error *err)
{
	CLEANUP(buffer_free) struct buffer run = {0};

	if (value && !flag->value)
		return fail_usage(err, "%s takes no value", spelling);
	if (!value && flag_needs_value(*flag)) {
		if (!*parser->next)
			return fail_usage(err, "%s needs a value: %s %s", spelling, spelling,
					  flag->value);
		value = *parser->next++;
	}
	if (value && flag->of_analysis) {
		buffer_printf(&run, "%s=%s", flag->name, value);
		value = buffer_text(&run);
	}
	if (run.failed ||
	    (value && !strcmp(spelling, "--plugin") && !strings_add(&parser->plugin_files, value)))
		return fail_memory(err);
	if (flag->apply(parser->settings + flag->offset, value ? value : flag->detail, err))
		return error_context(err, "%s", spelling);
	return 0;
}

static int parse_long(struct parser *parser, const char *word, struct error *err)
{
	const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
	char spelling[128];
	struct flag flag;

	snprintf(spelling, sizeof(spelling), "%.*s", (int)strcspn(word, "="), word);
	return find_flag(parser, spelling, value, &flag, err)
		       ? -1
		       : apply(parser, &flag, spelling, value, err);
}

static int parse_letters(struct parser *parser, const char *word, struct error *err)
{
	/* Read as letters, "-sched" or "-profile" would fail in some puzzling way. */
	if (strlen(word) > 3 && command_flag(parser->command, TEXT("-%s", word)).apply)
		return fail_usage(err, "%s needs two dashes: -%s", word, word);
	for (const char *at = word + 1; *at; at++) {
		const char spelling[] = {'-', *at, '\0'}, *rest = at[1] ? at + 1 : NULL;
		struct flag flag;

		if (find_flag(parser, spelling, rest, &flag, err) ||
		    apply(parser, &flag, spelling, flag.value ? rest : NULL, err))
			return -1;
		if (flag.value)
			break;
	}
	return 0;
}

static void parser_free(struct parser *parser)
{
	strings_free(&parser->plugin_files);
	registry_free(&parser->registry);
}

int parse_options(const struct command *command, void *settings, char **argv,
		  struct arguments *arguments, struct error *err)
{
	CLEANUP(parser_free) struct parser parser = {command, settings, argv};
	bool options_ended = false;

	while (*parser.next) {
		char *word = *parser.next++;

		/* A query may start with a comment. */
		if (options_ended || word[0] != '-' || !word[1] || starts_with(word, "-- ")) {
			arguments->words[arguments->count++] = word;
			if (!options_ended && refuse_operand(command, arguments, err))
				return -1;
			options_ended |= command->first_word_ends_options &&
					 arguments->count > command->has_subject;
		} else if (!strcmp(word, "--")) {
			arguments->after_dashes = arguments->count;
			options_ended = true;
		} else if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
			return 1;
		} else if (word[1] == '-' ? parse_long(&parser, word, err)
					  : parse_letters(&parser, word, err)) {
			return -1;
		}
	}
	/* As from an empty variable. To record the whole machine instead would be a surprise. */
	if (arguments->after_dashes == arguments->count && strstr(command->usage, "COMMAND"))
		return fail_usage(
			err, "no COMMAND follows --\n"
			     "Name one, or use -P PID for a process or -a for the whole machine.");
	return 0;
}
