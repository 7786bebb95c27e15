#include "event/record.h"

/* Growing the storage moves it, so the records must follow. */
static bool grow_storage(struct batch *batch, size_t more)
{
	struct buffer grown = {0};

	if (!buffer_reserve(&grown, batch->storage.capacity * 2 + more))
		return false;
	buffer_add(&grown, batch->storage.data, batch->storage.size);
	array_each (record, &batch->records)
		if (record_is_event(record))
			record->data = grown.data + (record->data - batch->storage.data);
	buffer_free(&batch->storage);
	batch->storage = grown;
	return true;
}

bool batch_add_copy(struct batch *batch, const struct record *record)
{
	struct buffer *storage = &batch->storage;
	struct record copy = *record;

	if (record_is_event(record)) {
		if (record->size >= storage->capacity - storage->size &&
		    !grow_storage(batch, record->size))
			return false;
		copy.data = storage->data + storage->size;
		buffer_add(storage, record->data, record->size);
	}
	return array_add(&batch->records, copy);
}

void batch_clear(struct batch *batch)
{
	batch->records.count = 0;
	batch->storage.size = 0;
}

void batch_free(struct batch *batch)
{
	array_free(&batch->records);
	buffer_free(&batch->storage);
}
