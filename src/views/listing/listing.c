#include "views/listing/listing.h"

#include "base/pool.h"
#include "views/listing/lister.h"
#include "views/listing/row_cache.h"
#include "views/listing/subjects.h"

#define SHEETS 6
#define RENDERING_THREADS 4
#define SHEET_ITEMS 2048
#define SHEET_PAYLOADS (256 << 10)
/* A small event can print as a long text, so a sheet is rendered in parts of this size. */
#define SHEET_TEXT (1 << 20)
/* A listing this short is over before threads would have started. */
#define LISTED_ALONE 4096

enum kind_class {
	KIND_UNMET,
	KIND_PLAIN,
	KIND_SYMBOLIC, /* an address in it may have another name at another time */
	KIND_PLUGGED,  /* plugins print it, and they get all events in order, from one thread */
};

/* Follows the payload of such an event, and its text follows this. */
struct printed {
	const char *label;
	size_t size;
};

struct kept_item {
	struct item item;
	struct bytes comm; /* its task may have another by the time that it is rendered */
	const char *subject;
	uint64_t previous_ts;
	bool is_plain, is_printed;
};

/* Copies of consecutive items, which any one thread can turn into text. */
struct sheet {
	struct job job;
	const struct listing_sink *sink;
	struct lister lister;
	struct row_cache *cache;
	ARRAY(struct kept_item) items;
	struct buffer payloads, text;
	size_t items_done, payloads_done;
	uint64_t previous_ts;    /* of the event before the one that it is rendering */
} __attribute__((aligned(128))); /* no cache line is written by two threads */

struct listing {
	struct sheet sheets[SHEETS];
	struct listing_sink *sink;
	struct meta *meta;
	struct pool *pool;       /* NULL while each item is written as it comes */
	struct printer *printer; /* the caller's own, which classes the kinds and has the plugins */
	uint8_t *classes;        /* by event id */
	size_t current;
	struct subjects subjects;
	const char *subject;  /* of the item that is being listed */
	uint64_t previous_ts; /* of the event before that */
};

static struct text_range render_item(struct sheet *sheet, const struct item *item,
				     struct bytes comm)
{
	struct listing_row row;

	if (!lister_describe_as(&sheet->lister, item, comm, sheet->sink->detail, &row)) {
		sheet->text.failed = true;
		return (struct text_range){0};
	}
	row.previous_ts = sheet->previous_ts;
	return sheet->sink->render(sheet->sink, &row, &sheet->text);
}

static void render_plain(struct sheet *sheet, const struct item *item, struct bytes comm)
{
	struct buffer *text = &sheet->text;
	size_t start = text->size;

	if (row_cache_render(sheet->cache, sheet->sink, item, comm.data, text))
		return;
	struct text_range time = render_item(sheet, item, comm);

	if (!text->failed)
		row_cache_keep(sheet->cache, item, comm.data,
			       (struct bytes){text->data + start, text->size - start},
			       (struct text_range){time.start - start, time.end - start});
}

static void render_printed(struct sheet *sheet, const struct item *item, struct bytes comm)
{
	const char *at = sheet->payloads.data + sheet->payloads_done;
	struct printed printed;

	memcpy(&printed, at, sizeof(printed));
	sheet->payloads_done += sizeof(printed) + printed.size;
	sheet->lister.given_label = printed.label;
	sheet->lister.given_text = (struct bytes){at + sizeof(printed), printed.size};
	render_item(sheet, item, comm);
	sheet->lister.given_label = NULL;
}

static void render_part(struct job *job)
{
	struct sheet *sheet = container_of(job, struct sheet, job);

	while (sheet->items_done < sheet->items.count && sheet->text.size < SHEET_TEXT) {
		struct kept_item *kept = &sheet->items.items[sheet->items_done++];

		if (kept->item.type == ITEM_EVENT) {
			kept->item.record.data = sheet->payloads.data + sheet->payloads_done;
			sheet->payloads_done += kept->item.record.size;
		}
		sheet->lister.subject = kept->subject;
		sheet->previous_ts = kept->previous_ts;
		if (kept->is_plain)
			render_plain(sheet, &kept->item, kept->comm);
		else if (unlikely(kept->is_printed))
			render_printed(sheet, &kept->item, kept->comm);
		else
			render_item(sheet, &kept->item, kept->comm);
	}
}

static bool write_text(struct listing *listing, struct sheet *sheet)
{
	bool is_written = !sheet->text.failed &&
			  listing->sink->write(listing->sink, buffer_bytes(&sheet->text));

	sheet->text.size = 0;
	return is_written;
}

/* Leaves the sheet empty. */
static bool write_sheet(struct listing *listing, struct sheet *sheet)
{
	pool_help_until(listing->pool, &sheet->job);
	do {
		render_part(&sheet->job);
		if (!write_text(listing, sheet))
			return false;
	} while (sheet->items_done < sheet->items.count);
	sheet->items.count = sheet->payloads.size = sheet->items_done = sheet->payloads_done = 0;
	return true;
}

/* Hands the current sheet to the pool, and makes the oldest one ready to take its place. */
static bool turn_sheet(struct listing *listing)
{
	pool_add(listing->pool, &listing->sheets[listing->current].job);
	listing->current = (listing->current + 1) % SHEETS;
	return write_sheet(listing, &listing->sheets[listing->current]);
}

/* Symbols are dear to set up, and most listings need none. No thread has used them so far. */
static enum kind_class class_of(struct listing *listing, const struct format *format)
{
	if (listing->sink->detail != LISTING_TEXT ||
	    !printer_uses_symbols(listing->printer, format))
		return KIND_PLAIN;
	meta_settle(listing->meta);
	return printer_uses_plugins(listing->printer, format) ? KIND_PLUGGED : KIND_SYMBOLIC;
}

static void print_ahead(struct listing *listing, const struct item *item, struct buffer *payloads)
{
	size_t at = payloads->size;
	struct printed printed;

	if (!buffer_extend(payloads, sizeof(printed)))
		return;
	printed.label =
		printer_print(listing->printer, item->format, &item->record, item->cpu, payloads);
	printed.size = payloads->size - at - sizeof(printed);
	if (!payloads->failed)
		memcpy(payloads->data + at, &printed, sizeof(printed));
}

static bool keep_item(struct listing *listing, struct sheet *sheet, const struct item *item)
{
	if (!array_reserve(&sheet->items, sheet->items.count + 1))
		return false;
	struct kept_item *kept = &sheet->items.items[sheet->items.count];

	kept->item = *item;
	kept->comm = comm_of_item(item);
	kept->subject = listing->subject;
	kept->previous_ts = listing->previous_ts;
	kept->is_plain = kept->is_printed = false;
	if (likely(item->type == ITEM_EVENT)) {
		uint8_t *class = &listing->classes[item->record.kind];

		if (unlikely(*class == KIND_UNMET))
			*class = class_of(listing, item->format);
		kept->is_plain =
			*class == KIND_PLAIN && !kept->subject && !listing->sink->shows_steps;
		buffer_add(&sheet->payloads, item->record.data, item->record.size);
		if (unlikely(*class == KIND_PLUGGED)) {
			kept->is_printed = true;
			print_ahead(listing, item, &sheet->payloads);
		}
	}
	sheet->items.count += !sheet->payloads.failed;
	return !sheet->payloads.failed;
}

/* False once nothing more can be written. */
static bool list_item(struct listing *listing, const struct item *item)
{
	struct sheet *sheet = &listing->sheets[listing->current];

	if (!listing->pool) {
		sheet->lister.subject = listing->subject;
		sheet->previous_ts = listing->previous_ts;
		render_item(sheet, item, comm_of_item(item));
		return write_text(listing, sheet);
	}
	if (!keep_item(listing, sheet, item)) {
		sheet->text.failed = true;
		return false;
	}
	return (sheet->items.count < SHEET_ITEMS && sheet->payloads.size < SHEET_PAYLOADS) ||
	       turn_sheet(listing);
}

/* Without the memory for them, the listing goes on as it began. */
static void start_sheets(struct listing *listing)
{
	listing->printer = printer_new(listing->meta);
	listing->classes = calloc(RECORD_LOSS, sizeof(*listing->classes));
	for (struct sheet *sheet = listing->sheets; sheet < listing->sheets + SHEETS; sheet++)
		if (!(sheet->cache = row_cache_new()))
			return;
	if (listing->printer && listing->classes)
		listing->pool = pool_new(MIN(usable_cores() - 1, RENDERING_THREADS));
	if (!listing->pool)
		return;
	/* The first sheet has done all so far, with the plugins. */
	struct printer *without_plugins = listing->printer;

	listing->printer = listing->sheets->lister.printer;
	listing->sheets->lister.printer = without_plugins;
}

/* What came before a failure to read is still listed. */
static int list_items(struct listing *listing, struct stream *stream, uint64_t limit,
		      uint64_t *listed, struct error *err)
{
	struct item item;
	int got = 0;

	while ((!limit || *listed < limit) && (got = stream_next(stream, &item, err)) > 0) {
		if (unlikely(listing->subjects.is_on) &&
		    subjects_take(&listing->subjects, &item, &listing->subject))
			return -1;
		if (item.type == ITEM_HOLE || !selects_item(&stream->selector, &item))
			continue;
		*listed += item.type == ITEM_EVENT;
		if (!list_item(listing, &item))
			return 0;
		if (item.type == ITEM_EVENT)
			listing->previous_ts = item.ts;
		/* Text may be made later, and used again, only if the metadata will not change. */
		if (unlikely(*listed == LISTED_ALONE) && item.type == ITEM_EVENT &&
		    stream->source->has_all_meta)
			start_sheets(listing);
	}
	for (size_t left = listing->pool ? SHEETS : 0; left && turn_sheet(listing);)
		left--;
	return MIN(got, 0);
}

/* Returns whether memory was enough. */
static bool listing_close(struct listing *listing)
{
	bool had_memory = true;

	pool_free(listing->pool);
	subjects_close(&listing->subjects);
	printer_free(listing->printer);
	free(listing->classes);
	for (struct sheet *sheet = listing->sheets; sheet < listing->sheets + SHEETS; sheet++) {
		had_memory &= !sheet->text.failed;
		lister_free(&sheet->lister);
		row_cache_free(sheet->cache);
		array_free(&sheet->items);
		buffer_free(&sheet->payloads);
		buffer_free(&sheet->text);
	}
	return had_memory;
}

static int listing_open(struct listing *listing, struct traceevent *plugins, struct error *err)
{
	for (struct sheet *sheet = listing->sheets; sheet < listing->sheets + SHEETS; sheet++) {
		*sheet = (struct sheet){{render_part}, listing->sink};
		if (lister_init(&sheet->lister, listing->meta, err))
			return -1;
	}
	printer_use_plugins(listing->sheets->lister.printer, plugins);
	return 0;
}

int run_listing(struct stream *stream, struct listing_sink *sink, uint64_t limit, uint64_t *listed,
		struct error *err)
{
	struct listing listing = {
		.sink = sink, .meta = &stream->source->meta, .previous_ts = NO_TIME};
	bool has_failed = listing_open(&listing, stream->text_plugins, err) ||
			  subjects_open(&listing.subjects, stream, err) ||
			  (!listing.subjects.is_on && stream_narrow(stream, err)) ||
			  list_items(&listing, stream, limit, listed, err);

	if (!listing_close(&listing))
		return fail_memory(err);
	return has_failed ? -1 : 0;
}
