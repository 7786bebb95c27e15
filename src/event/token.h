/* The C tokens of a print format. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_CHAR,   /* `text` is what stands between the quotes, still escaped */
	TOKEN_STRING, /* the same */
	TOKEN_MARK,   /* an operator or punctuation */
};

struct token {
	enum token_kind kind;
	struct bytes text;
};

struct tokens {
	struct token *items;
	size_t count;
	size_t capacity;
};

/* The tokens point into `text`, and end with TOKEN_END. False when out of memory. */
bool tokens_scan(struct tokens *tokens, const char *text);
/* Appends what a string or character constant stands for. */
void token_unescape(const struct token *token, struct buffer *out);

static inline bool token_is(const struct token *token, const char *text)
{
	return (token->kind == TOKEN_NAME || token->kind == TOKEN_MARK) &&
	       *token->text.data == *text && bytes_equal(token->text, text);
}
