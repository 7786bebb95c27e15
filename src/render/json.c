#include "render/json.h"

#include "base/escape.h"

void json_key(struct buffer *out, const char *key)
{
	char last = out->size ? out->data[out->size - 1] : '\n';

	if (last != '{' && last != '[' && last != '\n')
		buffer_add_char(out, ',');
	if (key) {
		escape_for_json(out, bytes_of(key));
		buffer_add_char(out, ':');
	}
}

void json_open(struct buffer *out, const char *key, char bracket)
{
	json_key(out, key);
	buffer_add_char(out, bracket);
}

void json_null(struct buffer *out, const char *key)
{
	json_key(out, key);
	buffer_add_text(out, "null");
}

void json_bool(struct buffer *out, const char *key, bool value)
{
	json_key(out, key);
	buffer_add_text(out, value ? "true" : "false");
}

void json_unsigned(struct buffer *out, const char *key, uint64_t value)
{
	json_key(out, key);
	buffer_add_decimal(out, value, 0, ' ');
}

void json_signed(struct buffer *out, const char *key, int64_t value)
{
	json_key(out, key);
	buffer_add_signed(out, value);
}

void json_bytes(struct buffer *out, const char *key, struct bytes value)
{
	json_key(out, key);
	escape_for_json(out, value);
}

void json_text(struct buffer *out, const char *key, const char *value)
{
	if (value)
		json_bytes(out, key, bytes_of(value));
	else
		json_null(out, key);
}
