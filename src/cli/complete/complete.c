/* Finds what the last word is, from the command's flags and its usage line alone. */
#include "cli/complete/complete.h"

#include <sys/stat.h>

#include "base/escape.h"
#include "tracefs/tracedir.h"

/* What the words before the last one have settled. */
struct place {
	struct flag wants_value; /* zeroed if none does */
	ARRAY(const char *) operands;
	const char *input; /* of -i */
	bool options_ended;
	int program_at; /* 0 unless COMMAND has begun */
};

static bool is_plain(const char *text)
{
	CLEANUP(buffer_free) struct buffer escaped = {0};

	escape_for_terminal(&escaped, bytes_of(text));
	return escaped.size == strlen(text) && !strchr(text, '\t');
}

void offer(struct completion *completion, const char *candidate, const char *meaning)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	if (!*candidate || !starts_with(candidate, completion->part) || !is_plain(candidate))
		return;
	buffer_add(&line, completion->word, completion->part - completion->word);
	buffer_printf(&line, "%s\t", candidate);
	escape_for_terminal(&line, bytes_of(meaning ? meaning : ""));
	if (!line.failed)
		strings_add(&completion->lines, buffer_text(&line));
}

void offer_choices(struct completion *completion, const char *choices)
{
	CLEANUP(strings_free) struct strings words = {0};

	strings_split(&words, choices, "|");
	array_each (word, &words)
		offer(completion, *word, NULL);
}

static void offer_commands(struct completion *completion)
{
	const struct command *command;

	for (size_t i = 0; (command = command_at(i)); i++)
		offer(completion, command->name, command->summary);
}

static void offer_flags(struct completion *completion, const struct command *command)
{
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		struct flag_walk walk = {group->flags};

		for (const struct flag *flag; (flag = flag_next(&walk));) {
			if (flag->help && flag->name)
				offer(completion, TEXT("--%s", flag->name), flag->help);
			if (flag->help && flag->letter)
				offer(completion, TEXT("-%c", flag->letter), flag->help);
		}
	}
	offer(completion, "--help", "show the options and examples");
}

static struct flag flag_of_word(const struct command *command, const char *word)
{
	return command_flag(command, TEXT("%.*s", (int)strcspn(word, "="), word));
}

/* The flag that takes the next word as its value, or a zeroed one. */
static struct flag flag_left_open(const struct command *command, const char *word)
{
	if (word[1] == '-') {
		struct flag flag = flag_of_word(command, word);

		return flag_needs_value(flag) && !strchr(word, '=') ? flag : (struct flag){0};
	}
	for (const char *at = word + 1; *at; at++) {
		struct flag flag = command_flag(command, TEXT("-%c", *at));

		if (flag_needs_value(flag))
			return at[1] ? (struct flag){0} : flag;
	}
	return (struct flag){0};
}

static bool starts_program(const struct command *command, const struct place *place)
{
	return command->first_word_ends_options && place->operands.count >= command->has_subject;
}

static void follow(const struct command *command, char **words, struct place *place)
{
	bool runs_command = strstr(command->usage, "COMMAND");

	for (int i = 1; words[i + 1] && !place->program_at; i++) {
		const char *word = words[i];

		if (place->wants_value.apply) {
			if (place->wants_value.letter == 'i')
				place->input = word;
			place->wants_value = (struct flag){0};
		} else if (!place->options_ended && !strcmp(word, "--")) {
			place->options_ended = true;
			place->program_at = runs_command ? i + 2 : 0;
		} else if (!place->options_ended && word[0] == '-' && word[1]) {
			place->wants_value = flag_left_open(command, word);
		} else if (starts_program(command, place)) {
			place->program_at = i + 1;
		} else {
			(void)array_add(&place->operands, word);
		}
	}
}

/* Of "SPAN [FILE] [-o OUT] [OPTION...]", these are SPAN and FILE. One in "..." repeats. */
static const char *operand_kind(const char *usage, size_t index, struct strings *words)
{
	static const char *const flag_groups[] = {"WHAT",    "WHO",       "HOW", "SELECT",
						  "VIEW...", "OPTION...", "VIEW"};
	bool is_flag_value = false;

	strings_split(words, usage, " ");
	array_each (each, words) {
		char *word = *each + strspn(*each, "[");
		bool is_operand = !is_flag_value && *word != '-';

		is_flag_value = *word == '-' && !strchr(word, ']');
		word[strcspn(word, "]")] = '\0';
		for (size_t i = 0; i < COUNT_OF(flag_groups); i++)
			is_operand &= strcmp(word, flag_groups[i]) != 0;
		if (is_operand && (ends_with(word, "...") || !index--))
			return word;
	}
	return "";
}

/* A pipe or a device must not be read: its data would be gone. */
static bool is_regular_file(const char *path)
{
	struct stat status;

	return path && !stat(path, &status) && S_ISREG(status.st_mode);
}

static const char *trace_of(const struct command *command, const struct place *place)
{
	const struct command *const *reader = file_commands;

	while (*reader && *reader != command)
		reader++;
	if (!*reader)
		return NULL;
	if (place->input)
		return is_regular_file(place->input) ? place->input : "";
	array_each (operand, &place->operands)
		if (is_regular_file(*operand))
			return *operand;
	return is_regular_file("trace.ktr") ? "trace.ktr"
					    : (is_regular_file("trace.dat") ? "trace.dat" : "");
}

/* What a PROBE or a NAME is goes by the command or flag that takes it, and a GLOB is of what is
 * being listed. */
static void offer_for(struct completion *completion, const char *kind, const char *owner)
{
	bool is_vague =
		starts_with(kind, "PROBE") || !strcmp(kind, "NAME") || !strcmp(kind, "GLOB");

	offer_values(completion, is_vague ? owner : kind);
}

static void offer_operand(struct completion *completion, const struct command *command,
			  const struct place *place)
{
	CLEANUP(strings_free) struct strings words = {0};
	const char *kind = operand_kind(command->usage, place->operands.count, &words);

	if (!*kind)
		offer_flags(completion, command);
	else if (!strcmp(kind, "GLOB") && place->operands.count)
		offer_for(completion, kind, place->operands.items[0]);
	else
		offer_for(completion, kind, command->name);
}

/* Returns the number of the word at which a program's command line starts, or 0. */
static int complete_command(struct completion *completion, const struct command *command,
			    char **words, int count)
{
	const char *word = completion->word, *equals = strchr(word, '=');
	struct place place = {0};

	follow(command, words, &place);
	completion->trace = trace_of(command, &place);
	struct flag flag = place.wants_value;

	if (!flag.apply && starts_with(word, "--") && equals &&
	    (flag = flag_of_word(command, word)).apply)
		completion->part = equals + 1;
	if (place.program_at)
		count = place.program_at;
	else if (flag.value)
		offer_for(completion, flag.value, flag.name ? flag.name : "");
	else if (*word == '-' && !place.options_ended)
		offer_flags(completion, command);
	else if (starts_program(command, &place))
		place.program_at = count;
	else
		offer_operand(completion, command, &place);
	array_free(&place.operands);
	return place.program_at ? count : 0;
}

static void print_lines(struct strings *lines)
{
	strings_sort(lines);
	array_each (line, lines)
		if (line == lines->items ||
		    strncmp(line[0], line[-1], strcspn(*line, "\t") + 1) != 0)
			puts(*line);
}

int run_completion(char **words, struct error *err)
{
	int count = 0, program_at = 0;

	while (words[count])
		count++;
	if (!count)
		return fail_usage(err, "complete is for the shells' completion scripts");
	struct completion completion = {words[count - 1], words[count - 1], .action = "words"};
	const struct command *command = command_named(words[0]);

	if (count == 1 && *completion.word == '-')
		offer_choices(&completion, "--help|--version");
	else if (count == 1 || (count == 2 && !strcmp(words[0], "help")))
		offer_commands(&completion);
	else if (command)
		program_at = complete_command(&completion, command, words, count);
	if (count == 1)
		offer(&completion, "help", "show a command's options and examples");
	if (program_at)
		printf("command %d\n", program_at);
	else
		puts(completion.action);
	print_lines(&completion.lines);
	strings_free(&completion.lines);
	return EXIT_DONE;
}
