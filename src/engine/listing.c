#include "engine/listing.h"

#include "base/crew.h"
#include "engine/lister.h"

#define SHEETS 6
#define RENDERING_THREADS 4
#define SHEET_ITEMS 2048
#define SHEET_PAYLOADS (256 << 10)
/* A small event can print as a long text, so a sheet is rendered in parts of this size. */
#define SHEET_TEXT (1 << 20)
/* A listing this short is over before threads would have started. */
#define LISTED_ALONE 4096

struct kept_item {
	struct item item;
	struct bytes comm; /* its task may have another by the time that it is rendered */
};

/* Copies of consecutive items, which any one thread can turn into text. */
struct sheet {
	struct job job;
	const struct listing_sink *sink;
	struct lister lister;
	ARRAY(struct kept_item) items;
	struct buffer payloads, text;
	size_t items_done, payloads_done;
} __attribute__((aligned(128))); /* no cache line is written by two threads */

struct listing {
	struct listing_sink *sink;
	struct crew *crew; /* NULL while each item is written as it comes */
	size_t current;
	struct sheet sheets[SHEETS];
};

static void render_item(struct sheet *sheet, const struct item *item, struct bytes comm)
{
	struct listing_row row;

	if (lister_describe_as(&sheet->lister, item, comm, sheet->sink->detail, &row))
		sheet->sink->render(sheet->sink, &row, &sheet->text);
	else
		sheet->text.failed = true;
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
	crew_await(listing->crew, &sheet->job);
	do {
		render_part(&sheet->job);
		if (!write_text(listing, sheet))
			return false;
	} while (sheet->items_done < sheet->items.count);
	sheet->items.count = sheet->payloads.size = sheet->items_done = sheet->payloads_done = 0;
	return true;
}

/* Hands the current sheet to the crew, and makes the oldest one ready to take its place. */
static bool turn_sheet(struct listing *listing)
{
	crew_add(listing->crew, &listing->sheets[listing->current].job);
	listing->current = (listing->current + 1) % SHEETS;
	return write_sheet(listing, &listing->sheets[listing->current]);
}

/* False once nothing more can be written. */
static bool list_item(struct listing *listing, const struct item *item)
{
	struct sheet *sheet = &listing->sheets[listing->current];

	if (!listing->crew) {
		render_item(sheet, item, comm_of_item(item));
		return write_text(listing, sheet);
	}
	if (item->type == ITEM_EVENT)
		buffer_add(&sheet->payloads, item->record.data, item->record.size);
	if (sheet->payloads.failed ||
	    !array_add(&sheet->items, ((struct kept_item){*item, comm_of_item(item)}))) {
		sheet->text.failed = true;
		return false;
	}
	return (sheet->items.count < SHEET_ITEMS && sheet->payloads.size < SHEET_PAYLOADS) ||
	       turn_sheet(listing);
}

/* Other threads may read the metadata only if nothing will change it. */
static void start_crew(struct listing *listing, struct source *source)
{
	if (!source->has_all_meta || usable_cores() < 2)
		return;
	meta_settle(&source->meta);
	listing->crew = crew_new(RENDERING_THREADS);
}

/* What came before a failure to read is still listed. */
static int list_items(struct listing *listing, struct stream *stream, uint64_t limit,
		      uint64_t *listed, struct error *err)
{
	struct item item;
	int got = 0;

	while ((!limit || *listed < limit) && (got = stream_next(stream, &item, err)) > 0) {
		if (item.type == ITEM_HOLE || !selects_item(&stream->selector, &item))
			continue;
		*listed += item.type == ITEM_EVENT;
		if (!list_item(listing, &item))
			return 0;
		if (unlikely(*listed == LISTED_ALONE) && !listing->crew)
			start_crew(listing, stream->source);
	}
	for (size_t left = listing->crew ? SHEETS : 0; left && turn_sheet(listing);)
		left--;
	return MIN(got, 0);
}

/* Returns whether memory was enough. */
static bool listing_close(struct listing *listing)
{
	bool had_memory = true;

	crew_free(listing->crew);
	for (struct sheet *sheet = listing->sheets; sheet < listing->sheets + SHEETS; sheet++) {
		had_memory &= !sheet->text.failed;
		lister_free(&sheet->lister);
		array_free(&sheet->items);
		buffer_free(&sheet->payloads);
		buffer_free(&sheet->text);
	}
	return had_memory;
}

static int listing_open(struct listing *listing, struct meta *meta, struct error *err)
{
	for (struct sheet *sheet = listing->sheets; sheet < listing->sheets + SHEETS; sheet++) {
		*sheet = (struct sheet){{render_part}, listing->sink};
		if (lister_init(&sheet->lister, meta, err))
			return -1;
	}
	return 0;
}

int run_listing(struct stream *stream, struct listing_sink *sink, uint64_t limit, uint64_t *listed,
		struct error *err)
{
	struct listing listing = {sink};
	bool has_failed = listing_open(&listing, &stream->source->meta, err) ||
			  stream_narrow(stream, err) ||
			  list_items(&listing, stream, limit, listed, err);

	if (!listing_close(&listing))
		return fail_memory(err);
	return has_failed ? -1 : 0;
}
