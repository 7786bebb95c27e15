/* Passes a recording on with an earlier boot's names, in place of those that the recorder finds. */
#include <stdatomic.h>

#include "base/sorted.h"
#include "file/last_boot.h"

struct last_boot_sink {
	struct sink sink;
	struct sink *out;
	struct abi abi;
	struct symtab symbols;
	atomic_bool *is_used; /* for each of them, since the last metadata */
};

static struct last_boot_sink *self_of(struct sink *sink)
{
	return container_of(sink, struct last_boot_sink, sink);
}

static void note_address(struct last_boot_sink *self, uint64_t address)
{
	size_t next = count_up_to(&self->symbols.symbols, start, address);
	const struct symbol *symbol = next ? &self->symbols.symbols.items[next - 1] : NULL;

	if (symbol && address - symbol->start < symbol->size)
		self->is_used[next - 1] = true;
}

/* A word that only looks like an address costs a spare symbol. */
static int pass_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct last_boot_sink *self = self_of(sink);
	size_t size = self->abi.long_size;

	array_each (record, &batch->records) {
		for (size_t at = 0; record_is_event(record) && at + size <= record->size; at += 4) {
			uint64_t word = load_uint(record->data + at, size, self->abi.big_endian);

			note_address(self, word);
			note_address(self, word - 1); /* as a return address is looked up */
		}
	}
	return sink_batch(self->out, batch, err);
}

static int pass_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct last_boot_sink *self = self_of(sink);

	map_free_values(&news->tasks);
	symtab_free(&news->kernel);
	news->kernel = (struct symtab){0};
	for (size_t i = 0; i < self->symbols.symbols.count; i++)
		if (atomic_exchange(&self->is_used[i], false) &&
		    !symtab_add(&news->kernel, &self->symbols.symbols.items[i]))
			return fail_memory(err);
	return sink_meta(self->out, news, err);
}

static int pass_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	return sink_watermark(self_of(sink)->out, ts, err);
}

static int pass_finish(struct sink *sink, struct error *err)
{
	return sink_finish(self_of(sink)->out, err);
}

static void free_self(struct sink *sink)
{
	struct last_boot_sink *self = self_of(sink);

	symtab_free(&self->symbols);
	free(self->is_used);
	free(self);
}

struct sink *last_boot_sink_open(struct bytes info, struct bytes kallsyms, struct meta *news,
				 struct sink *out)
{
	static const struct sink_ops ops = {pass_meta, pass_batch, pass_watermark, pass_finish,
					    free_self};
	struct last_boot_sink *self = calloc(1, sizeof(*self));

	if (!self)
		return NULL;
	AUTO(sink_free) struct sink *sink = &self->sink;
	CLEANUP(map_free) struct map printk = news->printk;

	sink->ops = &ops;
	self->out = out;
	self->abi = news->abi;
	news->printk = (struct map){0};
	/* Disks are numbered in the order in which they were found. */
	if (!last_boot_translate(info, kallsyms, &printk, news) ||
	    !meta_set(news, META_LAST_BOOT, info) || !meta_set(news, "block_devices", bytes_of("")))
		return NULL;
	self->symbols = news->kernel;
	news->kernel = (struct symtab){0};
	symtab_settle(&self->symbols);
	self->is_used = calloc(self->symbols.symbols.count + 1, sizeof(*self->is_used));
	return self->is_used ? take(sink) : NULL;
}
