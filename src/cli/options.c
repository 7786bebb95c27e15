/* getopt_long would take abbreviations, which a later flag could break, and keeps global state. */
#include "cli/command.h"

#include "base/suggest.h"
#include "base/units.h"
#include "cli/habits.h"
#include "event/record.h"
#include "tracefs/tracedir.h"

struct parser {
	const struct command *command;
	char *settings;
	char **next;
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

const struct flag *command_flag(const struct command *command, const char *spelling, size_t *offset)
{
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->apply; flag++) {
			if (!is_spelled(flag, spelling))
				continue;
			if (offset)
				*offset = group->offset + flag->offset;
			return flag;
		}
	}
	return NULL;
}

static bool needs_value(const struct flag *flag)
{
	return flag && flag->value && flag->value[0] != '[';
}

bool flag_takes_next_word(const struct command *command, const char *word)
{
	if (word[1] == '-')
		return needs_value(command_flag(command, word, NULL));
	for (const char *at = word + 1; *at; at++) {
		const struct flag *flag = command_flag(command, (char[]){'-', *at, '\0'}, NULL);

		if (!flag || flag->value)
			return needs_value(flag) && !at[1];
	}
	return false;
}

static bool suggest_flags(const struct command *command, const char *name, struct error *err)
{
	struct suggest suggest = {.wanted = name};
	char shown[64];

	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->apply; flag++) {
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
static const struct flag *find_flag(const struct parser *parser, const char *spelling,
				    const char *rest, void **target, struct error *err)
{
	const struct command *command = parser->command;
	size_t offset;
	const struct flag *flag = command_flag(command, spelling, &offset);

	if (flag) {
		*target = parser->settings + offset;
		if (refuse_habit(command, spelling, rest ? rest : *parser->next, rest, err))
			return NULL;
		return flag;
	}
	fail_usage(err, "%s has no option %s", command->name, spelling);
	if (!advise_on_flag(command, spelling, err) && !suggest_flags(command, spelling + 2, err))
		advise_on_owner(spelling, err);
	error_hint(err, "See 'ktr %s --help'.", command->name);
	return NULL;
}

static int apply(struct parser *parser, const struct flag *flag, void *target, const char *spelling,
		 const char *value, struct error *err)
{
	if (value && !flag->value)
		return fail_usage(err, "%s takes no value", spelling);
	if (!value && needs_value(flag)) {
		if (!*parser->next)
			return fail_usage(err, "%s needs a value: %s %s", spelling, spelling,
					  flag->value);
		value = *parser->next++;
	}
	if (flag->apply(target, value ? value : flag->detail, err))
		return error_context(err, "%s", spelling);
	return 0;
}

static int parse_long(struct parser *parser, const char *word, struct error *err)
{
	const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
	char spelling[128];
	void *target;

	snprintf(spelling, sizeof(spelling), "%.*s", (int)strcspn(word, "="), word);
	const struct flag *flag = find_flag(parser, spelling, value, &target, err);

	return flag ? apply(parser, flag, target, spelling, value, err) : -1;
}

static int parse_letters(struct parser *parser, const char *word, struct error *err)
{
	/* Read as letters, "-sched" or "-profile" would fail in some puzzling way. */
	if (strlen(word) > 3 && command_flag(parser->command, TEXT("-%s", word), NULL))
		return fail_usage(err, "%s needs two dashes: -%s", word, word);
	for (const char *at = word + 1; *at; at++) {
		const char spelling[] = {'-', *at, '\0'}, *rest = at[1] ? at + 1 : NULL;
		void *target;
		const struct flag *flag = find_flag(parser, spelling, rest, &target, err);

		if (!flag || apply(parser, flag, target, spelling, flag->value ? rest : NULL, err))
			return -1;
		if (flag->value)
			break;
	}
	return 0;
}

int parse_options(const struct command *command, void *settings, char **argv,
		  struct arguments *arguments, struct error *err)
{
	struct parser parser = {command, settings, argv};
	bool options_ended = false;

	while (*parser.next) {
		char *word = *parser.next++;

		if (options_ended || word[0] != '-' || !word[1]) {
			arguments->words[arguments->count++] = word;
			if (!options_ended && refuse_operand(command, arguments, err))
				return -1;
			options_ended |= command->first_word_ends_options;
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
