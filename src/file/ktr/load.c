#include "file/ktr/load.h"

static bool fetch_frames(struct load *load, struct bytes *frames)
{
	const struct entry *entry = load->entry;
	struct found_block block;

	if (load->fd < 0)
		return split_data_block((struct bytes){entry->kept, entry->kept_size},
					&load->summary, frames);
	if (!block_read_at(load->fd, entry->offset, &load->body, &block))
		return false;
	load->header = block.header;
	if (block.header.type != BLOCK_DATA || block.header.codec != CODEC_GROUPED ||
	    block.body.size < entry->kept_size ||
	    memcmp(block.body.data, entry->kept, entry->kept_size) != 0)
		return false;
	*frames = (struct bytes){block.body.data + entry->kept_size,
				 block.body.size - entry->kept_size};
	return true;
}

static bool unpack_digest(struct load *load, struct bytes frames)
{
	struct cursor in = cursor_over(frames, false);

	for (size_t left = summary_frames(&load->summary); left; left--)
		frame_skip(&in);
	return !in.failed && unpack(load->unpacker, (struct bytes){in.at, in.left},
				    load->summary.start_ts, load->wanted, &load->batch);
}

/* Narrows the events that are wanted only for names to the times that the digest has. */
static bool find_news(struct load *load, struct bytes frames)
{
	struct renames *news = &load->news;

	news->periods.count = 0;
	if (!unpack_digest(load, frames))
		return false;
	bool is_listed = true;

	array_each (record, &load->batch.records)
		is_listed = is_listed && renames_add(news, record->ts);
	load->wanted.renames = is_listed ? news : NULL;
	batch_clear(&load->batch);
	return true;
}

static bool unpack_wanted(struct load *load, struct bytes frames)
{
	if (load->unpacks == FROM_DIGEST)
		return unpack_digest(load, frames);
	return (load->unpacks == FROM_BLOCK || find_news(load, frames)) &&
	       unpack(load->unpacker, frames, load->summary.start_ts, load->wanted, &load->batch);
}

static void run(struct job *job)
{
	struct load *load = container_of(job, struct load, job);
	struct bytes frames;

	load->is_intact = fetch_frames(load, &frames);
	if (!load->is_intact || load->unpacks == FROM_NOWHERE)
		return;
	if (!load->unpacker)
		load->unpacker = unpacker_new();
	load->body.failed |= !load->unpacker;
	load->is_intact = load->unpacker && unpack_wanted(load, frames);
}

static enum news news_in(const struct summary *summary, const struct renames *renames)
{
	struct rename_period gap;

	if (!renames->blocks || renames_at(renames, summary->lane.first_ts, &gap) ||
	    gap.last < summary->lane.last_ts)
		return NEWS_ANYWHERE;
	return summary->news;
}

static void choose_kinds(struct load *load, const struct directory *directory, bool is_in_window)
{
	const struct source_wants *wants = &directory->source->wants;
	const struct summary *summary = &load->summary;
	struct wanted_kinds wanted = {wants->kinds, is_in_window ? WANTED_IN_WINDOW : 0};
	enum news news = NEWS_NONE;

	if (summary->lane.first_ts <= wants->to) {
		news = news_in(summary, &directory->renames);
		wanted.reasons |=
			WANTED_FROM_START | (news == NEWS_ANYWHERE ? WANTED_FOR_NAMES : 0);
	}
	bool needs_block = summary_has_kinds(summary, wanted, summary->rare_count);

	wanted.reasons |= news == NEWS_IN_DIGEST ? WANTED_FOR_NAMES : 0;
	load->wanted = wanted;
	if (needs_block && wants->kinds && news == NEWS_IN_DIGEST)
		load->unpacks = FROM_BLOCK_AND_DIGEST;
	else if (needs_block)
		load->unpacks = FROM_BLOCK;
	else
		load->unpacks = summary_has_kinds(summary, wanted, 0) ? FROM_DIGEST : FROM_NOWHERE;
}

bool load_prepare(struct load *load, const struct directory *directory, const struct entry *entry,
		  bool ends_hole)
{
	const struct source_wants *wants = &directory->source->wants;
	struct summary *summary = &load->summary;
	struct bytes frames;

	load->job.run = run;
	load->fd = directory->scanner.is_pipe ? -1 : directory->scanner.fd;
	load->entry = entry;
	load->header = (struct block){0};
	*summary = (struct summary){0};
	batch_clear(&load->batch);
	load->unpacks = FROM_NOWHERE;
	load->is_intact =
		entry->offset &&
		split_data_block((struct bytes){entry->kept, entry->kept_size}, summary, &frames);
	if (!load->is_intact)
		return false;
	bool is_in_window = summary->lane.last_ts >= wants->from &&
			    summary->lane.first_ts <= wants->to &&
			    (!wants->cpus || ids_contain(wants->cpus, summary->cpu));

	/* A hole ends with the next record, whatever its kind. */
	if (ends_hole || summary_has_holes(summary)) {
		load->wanted = (struct wanted_kinds){0};
		load->unpacks = FROM_BLOCK;
	} else {
		choose_kinds(load, directory, is_in_window);
	}
	/* A block of unwanted kinds is still checked; one outside the window is not even read. */
	return load->unpacks != FROM_NOWHERE || is_in_window;
}

bool load_lacked_memory(const struct load *load)
{
	return load->batch.storage.failed || load->body.failed;
}

void load_free(struct load *load)
{
	batch_free(&load->batch);
	buffer_free(&load->body);
	array_free(&load->news.periods);
	unpacker_free(take(load->unpacker));
}
