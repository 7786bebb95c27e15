#include "event/token.h"

#include <ctype.h>

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalnum((uint8_t)text[length]) || text[length] == '_')
		length++;
	return length;
}

static size_t mark_length(const char *text)
{
	static const char pairs[][3] = {"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};

	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (text[0] == pairs[i][0] && text[1] == pairs[i][1])
			return 2;
	return 1;
}

static const char *scan_quoted(const char *at, struct token *token)
{
	const char quote = *at++, *start = at;

	while (*at && *at != quote)
		at += at[0] == '\\' && at[1] ? 2 : 1;
	*token = (struct token){quote == '"' ? TOKEN_STRING : TOKEN_CHAR, {start, at - start}};
	return *at ? at + 1 : at;
}

static const char *scan(const char *at, struct token *token)
{
	size_t length = word_length(at);

	if (*at == '"' || *at == '\'')
		return scan_quoted(at, token);
	if (length)
		*token = (struct token){isdigit((uint8_t)*at) ? TOKEN_NUMBER : TOKEN_NAME,
					{at, length}};
	else
		*token = (struct token){TOKEN_MARK, {at, mark_length(at)}};
	return at + token->text.size;
}

bool tokens_scan(struct tokens *tokens, const char *text)
{
	for (;;) {
		struct token token = {TOKEN_END, {"", 0}};

		text += strspn(text, " \t\r\n");
		if (*text)
			text = scan(text, &token);
		if (!array_add(tokens, token))
			return false;
		if (token.kind == TOKEN_END)
			return true;
	}
}

/* Reads up to `most` digits at `*at`. */
static char escaped_code(const char **at, const char *end, unsigned base, int most)
{
	static const char digits[] = "0123456789abcdef";
	unsigned code = 0;

	for (; most && *at < end; most--, (*at)++) {
		const char *digit = memchr(digits, tolower((uint8_t)(*at)[0]), base);

		if (!digit)
			break;
		code = code * base + (digit - digits);
	}
	return (char)code;
}

/* `*at` is just past the backslash. */
static char escaped(const char **at, const char *end)
{
	static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
	char c = **at;

	if (c >= '0' && c <= '7')
		return escaped_code(at, end, 8, 3);
	(*at)++;
	if (c == 'x')
		return escaped_code(at, end, 16, 2);
	const char *letter = strchr(letters, c);

	return letter ? meanings[letter - letters] : c;
}

void token_unescape(const struct token *token, struct buffer *out)
{
	const char *at = token->text.data, *end = at + token->text.size;

	while (at < end) {
		char c = *at++;

		buffer_add_char(out, c == '\\' && at < end ? escaped(&at, end) : c);
	}
}
