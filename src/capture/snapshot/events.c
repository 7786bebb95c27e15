#include "capture/snapshot/events.h"

#define COMMON_SIZE 8
#define FIELD "\toffset:%zu;\tsize:%zu;\tsigned:%d;\n"

static const struct layout {
	const char *type, *suffix, *conversion;
	size_t size, alignment;
} layouts[] = {
	[SNAPSHOT_INT] = {"int", "", "%d", 4, 4},
	[SNAPSHOT_U64] = {"u64", "", "%llu", 8, 8},
	[SNAPSHOT_HEX] = {"u64", "", "0x%llx", 8, 8},
	[SNAPSHOT_TEXT] = {"__data_loc char[]", "", "%s", 4, 4},
	[SNAPSHOT_IPV6] = {"u8", "[16]", "%pI6c", 16, 4},
};

static void describe_fields(const struct snapshot_event *event, struct buffer *text)
{
	size_t offset = COMMON_SIZE;

	buffer_printf(text, "\tfield:unsigned short common_type;" FIELD, (size_t)0, (size_t)2, 0);
	buffer_printf(text, "\tfield:unsigned char common_flags;" FIELD, (size_t)2, (size_t)1, 0);
	buffer_printf(text, "\tfield:unsigned char common_preempt_count;" FIELD, (size_t)3,
		      (size_t)1, 0);
	buffer_printf(text, "\tfield:int common_pid;" FIELD "\n", (size_t)4, (size_t)4, 1);
	for (const struct snapshot_field *field = event->fields; field->name; field++) {
		const struct layout *layout = &layouts[field->type];

		offset = roundup(offset, layout->alignment);
		buffer_printf(text, "\tfield:%s %s%s;" FIELD, layout->type, field->name,
			      layout->suffix, offset, layout->size, field->type == SNAPSHOT_INT);
		offset += layout->size;
	}
}

int snapshot_event_declare(const struct snapshot_event *event, uint32_t id, struct meta *meta,
			   struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	buffer_printf(&text, "name: %s\nID: %u\nformat:\n", event->name, id);
	describe_fields(event, &text);
	buffer_add_text(&text, "\nprint fmt: \"");
	for (const struct snapshot_field *field = event->fields; field->name; field++)
		buffer_printf(&text, "%s%s=%s", field > event->fields ? " " : "", field->name,
			      layouts[field->type].conversion);
	buffer_add_char(&text, '"');
	for (const struct snapshot_field *field = event->fields; field->name; field++)
		buffer_printf(&text, field->type == SNAPSHOT_TEXT ? ", __get_str(%s)" : ", REC->%s",
			      field->name);
	buffer_add_char(&text, '\n');
	if (text.failed)
		return fail_memory(err);
	return catalog_add(&meta->catalog, "ktr", buffer_bytes(&text), meta->abi, err);
}

static void align(struct buffer *payload, size_t alignment)
{
	buffer_repeat(payload, '\0', roundup(payload->size, alignment) - payload->size);
}

static void add_text(struct buffer *payload, size_t location, const char *text)
{
	size_t size = strlen(text) > LONGEST_SNAPSHOT_TEXT ? 0 : strlen(text);

	if (!payload->failed)
		store_uint(payload->data + location, (size + 1) << 16 | payload->size, 4,
			   HOST_IS_BIG_ENDIAN);
	buffer_add(payload, text, size);
	buffer_add_char(payload, '\0');
}

void snapshot_event_pack(const struct snapshot_event *event, uint32_t id, int32_t pid,
			 const struct snapshot_value *values, struct buffer *payload)
{
	const char *text = NULL;
	size_t location = 0;

	payload->size = 0;
	buffer_put_uint(payload, id, 2, HOST_IS_BIG_ENDIAN);
	buffer_put_uint(payload, 0, 2, HOST_IS_BIG_ENDIAN);
	buffer_put_uint(payload, (uint32_t)pid, 4, HOST_IS_BIG_ENDIAN);
	for (const struct snapshot_field *field = event->fields; field->name; field++, values++) {
		const struct layout *layout = &layouts[field->type];

		align(payload, layout->alignment);
		if (field->type == SNAPSHOT_TEXT) {
			text = values->data;
			location = payload->size;
		}
		if (field->type == SNAPSHOT_IPV6)
			buffer_add(payload, values->data, layout->size);
		else
			buffer_put_uint(payload, values->number, layout->size, HOST_IS_BIG_ENDIAN);
	}
	if (text)
		add_text(payload, location, text);
	align(payload, 4);
}
