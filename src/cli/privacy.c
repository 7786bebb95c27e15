#include "cli/privacy.h"

#include "cli/command.h"
#include "session/recording.h"

/* Takes a word off a line that is quoted for a shell. A long one is cut, which spares any flag. */
static const char *take_word(const char *line, struct shown *word)
{
	size_t size = 0;

	line += *line == ' ';
	for (bool is_quoted = false; *line && (is_quoted || *line != ' '); line++) {
		if (*line == '\'') {
			is_quoted = !is_quoted;
			continue;
		}
		line += !is_quoted && *line == '\\' && line[1];
		if (size + 1 < sizeof(word->text))
			word->text[size++] = *line;
	}
	word->text[size] = '\0';
	return line;
}

/* Where COMMAND's first word ends. A flag or a command that is unknown can only make that earlier.
 */
static const char *end_of_program(const char *line, bool is_ours)
{
	struct shown word;

	line = take_word(take_word(line, &word), &word);
	const struct command *command = command_named(is_ours ? word.text : "record");

	while (command && *line) {
		line = take_word(line, &word);
		if (!strcmp(word.text, "--"))
			return take_word(line, &word);
		if (word.text[0] == '-' && word.text[1]) {
			if (is_ours && flag_takes_next_word(command, word.text))
				line = take_word(line, &word);
		} else if (command->first_word_ends_options) {
			break;
		}
	}
	return line;
}

bool hide_arguments(struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer shown = {0};
	const char *line = meta_get(meta, META_COMMAND);
	const char *end = line ? end_of_program(line, !meta_is_from_perf(meta)) : "";

	if (!*end)
		return true;
	buffer_add(&shown, line, end - line);
	buffer_add_text(&shown, " " ARGUMENTS_LEFT_OUT);
	return !shown.failed && meta_set(meta, META_COMMAND, buffer_bytes(&shown));
}
