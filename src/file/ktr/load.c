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

static void run(struct job *job)
{
	struct load *load = container_of(job, struct load, job);
	struct bytes frames;

	load->is_intact = fetch_frames(load, &frames);
	if (!load->is_intact || !load->is_unpacked)
		return;
	if (!load->unpacker)
		load->unpacker = unpacker_new();
	load->body.failed |= !load->unpacker;
	load->is_intact = load->unpacker && unpack(load->unpacker, frames, load->summary.start_ts,
						   load->wanted, &load->batch);
}

static struct wanted_kinds choose_kinds(const struct directory *directory,
					const struct summary *summary, bool is_in_window)
{
	const struct source_wants *wants = &directory->source->wants;
	const struct lane_census *lane = &summary->lane;
	struct wanted_kinds wanted = {wants->kinds, is_in_window ? WANTED_IN_WINDOW : 0};
	struct rename_period gap;

	if (lane->first_ts > wants->to)
		return wanted;
	wanted.reasons |= WANTED_FROM_START;
	if (wants->kinds && directory->renames.blocks) {
		if (!renames_at(&directory->renames, lane->first_ts, &gap) &&
		    gap.last >= lane->last_ts)
			return wanted;
		wanted.renames = &directory->renames;
	}
	wanted.reasons |= WANTED_FOR_NAMES;
	return wanted;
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
	load->is_unpacked = false;
	load->is_intact =
		entry->offset &&
		split_data_block((struct bytes){entry->kept, entry->kept_size}, summary, &frames);
	if (!load->is_intact)
		return false;
	bool is_in_window =
		summary->lane.last_ts >= wants->from && summary->lane.first_ts <= wants->to;

	/* A hole ends with the next record, whatever its kind. */
	load->wanted = ends_hole || summary_has_holes(summary)
			       ? (struct wanted_kinds){0}
			       : choose_kinds(directory, summary, is_in_window);
	load->is_unpacked = summary_has_kinds(summary, load->wanted);
	/* A block of unwanted kinds is still checked; one outside the window is not even read. */
	return load->is_unpacked || is_in_window;
}

bool load_lacked_memory(const struct load *load)
{
	return load->batch.storage.failed || load->body.failed;
}

void load_free(struct load *load)
{
	batch_free(&load->batch);
	buffer_free(&load->body);
	unpacker_free(take(load->unpacker));
}
