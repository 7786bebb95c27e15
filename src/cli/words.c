#include "cli/words.h"

#include <ctype.h>

#include "base/escape.h"

#define FIRST_OPTION 2 /* after "ktr report" */

void words_add(struct words *words, ...)
{
	va_list more;

	va_start(more, words);
	for (const char *word; (word = va_arg(more, const char *));)
		words->failed |= !strings_add(&words->list, word);
	va_end(more);
}

void words_add_arguments(struct words *words, char *const *argv)
{
	CLEANUP(buffer_free) struct buffer path = {0};

	for (; *argv && strcmp(*argv, "--") != 0; argv++)
		words_add(words, *argv, NULL);
	for (argv += !!*argv; *argv; argv++, path.size = 0) {
		buffer_printf(&path, "%s%s", **argv == '-' && (*argv)[1] ? "./" : "", *argv);
		words_add(words, buffer_text(&path), NULL);
	}
}

/* After the backslash of $'…'. Returns the last character that it takes. */
static const char *unescape(struct buffer *word, const char *at)
{
	if (*at == 'x' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
		buffer_add_char(word, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
		return at + 2;
	}
	buffer_add(word, *at == 'n' ? "\n" : *at == 't' ? "\t" : at, 1);
	return at;
}

/* Returns where the word ends, or NULL within a quote. */
static const char *take_word(struct buffer *word, const char *at)
{
	char quote = 0;
	bool has_escapes = false;

	for (; *at && (quote || *at != ' '); at++) {
		if (quote && *at == quote) {
			quote = 0;
		} else if (!quote && (*at == '\'' || *at == '"' || starts_with(at, "$'"))) {
			has_escapes = *at == '$';
			at += has_escapes;
			quote = *at;
		} else if (*at == '\\' && at[1] && quote && has_escapes) {
			at = unescape(word, at + 1);
		} else {
			at += *at == '\\' && at[1] &&
			      (!quote || (quote == '"' && strchr("\"\\$`", at[1])));
			buffer_add_char(word, *at);
		}
	}
	return quote ? NULL : at;
}

int words_parse(struct words *words, const char *line, struct error *err)
{
	CLEANUP(strings_free) struct strings typed = {0};
	CLEANUP(buffer_free) struct buffer word = {0};

	for (const char *at = line; *(at += strspn(at, " ")); word.size = 0) {
		if (!(at = take_word(&word, at)))
			return fail(err, "A quote is not closed");
		if (word.failed || !strings_add(&typed, buffer_text(&word)))
			return fail_memory(err);
	}
	if (!array_reserve(&typed, typed.count + 1))
		return fail_memory(err);
	typed.items[typed.count] = NULL;
	words_add(words, "ktr", NULL);
	words_add_arguments(words, typed.items + (typed.count && !strcmp(typed.items[0], "ktr")));
	return words->failed ? fail_memory(err) : 0;
}

/* A name from a trace may hold what a terminal cannot show, and $'…' can spell that. */
static void quote_word(struct buffer *out, const char *word)
{
	CLEANUP(buffer_free) struct buffer spelled = {0};

	escape_for_terminal(&spelled, bytes_of(word));
	if (!strchr(word, '\t') && bytes_equal(buffer_bytes(&spelled), word)) {
		quote_for_shell(out, word);
		return;
	}
	spelled.size = 0;
	for (; *word; word++) {
		buffer_add_text(&spelled, strchr("\\'\t", *word) ? "\\" : "");
		buffer_add(&spelled, *word == '\t' ? "t" : word, 1);
	}
	buffer_add_text(out, "$'");
	escape_for_terminal(out, buffer_bytes(&spelled));
	buffer_add_char(out, '\'');
}

void words_quote(const struct words *words, struct buffer *out)
{
	array_each (word, &words->list) {
		buffer_add_text(out, word == words->list.items ? "" : " ");
		quote_word(out, *word);
	}
}

bool words_next(const struct words *words, struct option_words *option)
{
	size_t at = option->count ? option->first + option->count : FIRST_OPTION;

	if (at >= words->list.count)
		return false;
	const struct command *command = command_named(words->list.items[1]);
	const char *word = words->list.items[at];

	*option = (struct option_words){at, 1, .value = word};
	if (word[0] != '-' || !word[1])
		return true;
	size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
	const char *spelling = TEXT("%.*s", (int)length, word);
	const char *name = command_flag(command, spelling).name;

	bytes_copy(option->name, sizeof(option->name),
		   bytes_of(name ?: spelling + strspn(spelling, "-")));
	option->value = word + length + (word[length] == '=');
	if (flag_takes_next_word(command, word) && at + 1 < words->list.count)
		option->value = words->list.items[at + option->count++];
	return true;
}

void words_copy(struct words *to, const struct words *from, option_test *passes)
{
	for (struct option_words option = {0}; words_next(from, &option);)
		for (size_t i = 0; i < option.count && passes(option.name); i++)
			words_add(to, from->list.items[option.first + i], NULL);
}

const char *words_value(const struct words *words, const char *name)
{
	const char *value = NULL;

	for (struct option_words option = {0}; words_next(words, &option);)
		if (!strcmp(option.name, name))
			value = option.value;
	return value;
}

void words_free(struct words *words)
{
	strings_free(&words->list);
	words->failed = false;
}
