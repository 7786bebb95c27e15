#include "views/listing/lister.h"

#include "frames/frames.h"

int lister_init(struct lister *lister, struct meta *meta, struct error *err)
{
	*lister = (struct lister){.meta = meta, .printer = printer_new(meta)};
	return lister->printer ? 0 : fail_memory(err);
}

void lister_free(struct lister *lister)
{
	printer_free(take(lister->printer));
	buffer_free(&lister->text);
	array_free(&lister->values);
	array_free(&lister->numbers);
}

static bool is_stack(const struct format *format)
{
	return *format->system == 'f' && (!strcmp(format->full_name, "ftrace:kernel_stack") ||
					  !strcmp(format->full_name, "ftrace:user_stack"));
}

/* An array's elements go in `numbers`, where they may move; describe_fields() points at them. */
static bool describe_field(struct lister *lister, const struct item *item,
			   const struct field *field, struct named_value *value)
{
	const struct record *record = &item->record;

	*value = (struct named_value){field->name, VALUE_NULL, field->is_signed};
	if (field->shape == FIELD_NUMBER) {
		value->type = field_fits(field, record) ? VALUE_NUMBER : VALUE_NULL;
		value->number = field_number(field, record);
	} else if (field->shape == FIELD_STRING) {
		value->type = VALUE_TEXT;
		value->text = field_string(field, record);
	} else {
		struct bytes bytes = field_bytes(field, record);

		value->type = VALUE_NUMBERS;
		value->count = is_stack(item->format) ? format_stack_depth(item->format, record)
						      : bytes.size / field->element_size;
		for (size_t i = 0; i < value->count; i++)
			if (!array_add(&lister->numbers, field_element(field, bytes, i)))
				return false;
	}
	return true;
}

static bool describe_fields(struct lister *lister, const struct item *item, struct listing_row *row)
{
	const struct fields *fields = &item->format->fields;
	size_t used = 0;

	lister->numbers.count = 0;
	if (!array_reserve(&lister->values, fields->count + 1) ||
	    !array_reserve(&lister->numbers, 1))
		return false;
	for (size_t i = 0; i < fields->count; i++)
		if (!describe_field(lister, item, &fields->items[i], &lister->values.items[i]))
			return false;
	lister->values.count = fields->count;
	array_each (value, &lister->values) {
		if (value->type == VALUE_NUMBERS) {
			value->numbers = lister->numbers.items + used;
			used += value->count;
		}
	}
	row->fields = lister->values.items;
	row->field_count = fields->count;
	if (lister->subject)
		lister->values.items[row->field_count++] =
			(struct named_value){"file", VALUE_TEXT, .text = bytes_of(lister->subject)};
	return true;
}

bool lister_describe_as(struct lister *lister, const struct item *item, struct bytes comm,
			enum listing_detail detail, struct listing_row *row)
{
	const struct meta *meta = lister->meta;
	const struct format *format = item->format;
	const struct record *record = &item->record;

	*row = (struct listing_row){
		.ts = item->ts,
		.cpu = item->cpu,
		.buffer = item->buffer < meta->buffers.count
				  ? meta->buffers.items[item->buffer].name
				  : "",
	};
	if (unlikely(record->kind == RECORD_PAUSE)) {
		row->kind = LISTING_PAUSE;
		row->paused_at = record->ts;
		row->event = pause_cause_name(record->cause);
		row->label = pause_cause_text(record->cause);
		return true;
	}
	if (unlikely(item->type != ITEM_EVENT)) {
		row->kind = record->kind == RECORD_LOSS ? LISTING_LOSS : LISTING_DAMAGE;
		row->lost = record->lost;
		return true;
	}
	row->pid = field_number(format->pid, record);
	row->comm = comm;
	row->event = format->full_name;
	if (detail == LISTING_FIELDS)
		return describe_fields(lister, item, row);
	row->flags = field_number(format->flags, record);
	row->preempt_count = field_number(format->preempt_count, record);
	lister->text.size = 0;
	if (detail == LISTING_TEXT) {
		row->label = lister->given_label;
		if (unlikely(row->label))
			buffer_add(&lister->text, lister->given_text.data, lister->given_text.size);
		else
			row->label = printer_print(lister->printer, format, record, item->cpu,
						   &lister->text);
		row->is_multiline = (*format->system == 'f' || *format->system == 'k') &&
				    frames_origin(format) != STACK_NONE;
		if (unlikely(lister->subject))
			buffer_printf(&lister->text, " <%s>", lister->subject);
	} else {
		row->label = format->name;
		printer_print_raw(lister->printer, format, record, &lister->text);
	}
	row->text = buffer_bytes(&lister->text);
	return !lister->text.failed;
}
