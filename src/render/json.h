/* A streaming JSON writer. It places a comma by looking at what it wrote last. */
#pragma once

#include "base/buffer.h"

/* `key` is NULL for an element of an array, or for a whole document. */
void json_key(struct buffer *out, const char *key);
/* `bracket` is '{' or '['; the caller adds the closing one. */
void json_open(struct buffer *out, const char *key, char bracket);
void json_null(struct buffer *out, const char *key);
void json_bool(struct buffer *out, const char *key, bool value);
void json_unsigned(struct buffer *out, const char *key, uint64_t value);
void json_signed(struct buffer *out, const char *key, int64_t value);
void json_bytes(struct buffer *out, const char *key, struct bytes value);
/* NULL gives null. */
void json_text(struct buffer *out, const char *key, const char *value);
