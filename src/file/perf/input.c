#include "file/perf/input.h"

#include "base/io.h"
#include "base/units.h"
#include "file/perf/records.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define READ_SIZE (256U << 10)
/* It holds all that comes before a copy of the stack, as long as call chains are of the usual size.
 */
#define SKIM_SIZE 1536U
#define LEAST_SKIMMED 4096
/* The stack copies of a thread that waits are nearly all alike. */
#define MOST_GROWTH 4000
#define ALWAYS_UNPACKED (128U << 20)
/* Far more than there are, so that only what is no record at all has a higher type. */
#define MOST_TYPES 256

void perf_input_rewind(struct perf_input *input, bool skims)
{
	input->skims = skims;
	input->was_skimmed = false;
	input->offset = input->start;
	input->is_damaged = input->may_hold_more = false;
	input->window.size = input->unpacked.size = input->taken = 0;
	input->unpacked_in_all = 0;
	input->packed = (ZSTD_inBuffer){0};
	if (input->zstd)
		ZSTD_DCtx_reset(input->zstd, ZSTD_reset_session_only);
}

/* Takes the record that `rest` starts with, if all of it is there. */
static bool take_record(struct perf_input *input, struct bytes rest, struct bytes *record)
{
	if (rest.size < HEADER_SIZE)
		return false;
	*record = (struct bytes){rest.data, load_uint(rest.data + 6, 2, HOST_IS_BIG_ENDIAN)};
	input->is_damaged |= record->size < HEADER_SIZE || !perf_record_type(*record) ||
			     perf_record_type(*record) >= MOST_TYPES;
	return !input->is_damaged && record->size <= rest.size;
}

static struct bytes rest_of(const struct buffer *buffer, uint64_t from)
{
	return from < buffer->size ? (struct bytes){buffer->data + from, buffer->size - from}
				   : bytes_of("");
}

static int fill_window(struct perf_input *input, size_t size, struct error *err)
{
	struct buffer *window = &input->window;

	size = MIN(size, input->end - input->offset);
	window->size = 0;
	if (!buffer_reserve(window, size))
		return fail_memory(err);
	ssize_t got = pread_all(input->fd, window->data, size, input->offset);

	if (got < 0)
		return fail_errno(err, "cannot read");
	window->size = got;
	input->window_at = input->offset;
	return 0;
}

static bool take_from_window(struct perf_input *input, struct bytes *record)
{
	struct bytes rest = rest_of(&input->window, input->offset - input->window_at);
	bool is_whole = take_record(input, rest, record);

	if (input->is_damaged || rest.size < HEADER_SIZE)
		return false;
	input->stated_size = record->size;
	input->was_skimmed = input->skims && perf_record_type(*record) == PERF_RECORD_SAMPLE &&
			     record->size >= LEAST_SKIMMED &&
			     record->size <= input->end - input->offset;
	if (!input->was_skimmed)
		return is_whole;
	record->size = SKIM_SIZE;
	return rest.size >= SKIM_SIZE;
}

static int read_plain(struct perf_input *input, struct bytes *record, struct error *err)
{
	/* One large sample is most likely followed by another. */
	size_t sizes[] = {SKIM_SIZE, READ_SIZE}, next = !input->was_skimmed;

	for (; !take_from_window(input, record); next++) {
		if (next == COUNT_OF(sizes)) {
			input->is_damaged =
				input->offset < input->end || input->taken < input->unpacked.size;
			return 0;
		}
		if (fill_window(input, sizes[next], err))
			return -1;
	}
	return 1;
}

/* One stream runs through all packed records, and a record may lie across two of them. */
static int unpack_more(struct perf_input *input, struct error *err)
{
	struct buffer *unpacked = &input->unpacked;

	unpacked->size -= input->taken;
	if (input->taken)
		memmove(unpacked->data, unpacked->data + input->taken, unpacked->size);
	input->taken = 0;
	if (!input->zstd)
		input->zstd = ZSTD_createDCtx();
	ZSTD_outBuffer out = {buffer_reserve(unpacked, READ_SIZE), READ_SIZE, 0};

	if (!input->zstd || !out.dst)
		return fail_memory(err);
	input->is_damaged = ZSTD_isError(ZSTD_decompressStream(input->zstd, &out, &input->packed));
	input->may_hold_more = out.pos == out.size;
	unpacked->size += out.pos;
	input->unpacked_in_all += out.pos;
	if (input->unpacked_in_all > ALWAYS_UNPACKED + MOST_GROWTH * (input->end - input->start))
		return fail(err, "it unpacks to more than the limit of %s plus %d times its size",
			    show_size(ALWAYS_UNPACKED).text, MOST_GROWTH);
	return 0;
}

/* False if the record is not for the caller. */
static bool step_over(struct perf_input *input, struct bytes record)
{
	struct cursor in = perf_record_body(record);
	uint32_t type = perf_record_type(record);

	input->payload_size = type == PERF_TRACING_DATA ? cursor_uint(&in, 4)
			      : type == PERF_AUXTRACE   ? cursor_uint(&in, 8)
							: 0;
	input->is_damaged = input->payload_size > input->end - input->offset - input->stated_size;
	if (input->is_damaged)
		return false;
	input->offset += input->stated_size + input->payload_size;
	if (type != PERF_COMPRESSED && type != PERF_COMPRESSED2)
		return true;
	struct bytes packed =
		cursor_bytes(&in, type == PERF_COMPRESSED ? in.left : cursor_uint(&in, 8));

	input->packed = (ZSTD_inBuffer){packed.data, packed.size, 0};
	input->has_packed = true;
	input->is_damaged = in.failed;
	return false;
}

int perf_input_next(struct perf_input *input, struct bytes *record, struct error *err)
{
	while (!input->is_damaged) {
		if (take_record(input, rest_of(&input->unpacked, input->taken), record)) {
			input->taken += input->stated_size = record->size;
			input->payload_size = 0;
			return 1;
		}
		if (input->is_damaged)
			break;
		if (input->packed.pos < input->packed.size || input->may_hold_more) {
			if (unpack_more(input, err))
				return -1;
			continue;
		}
		int got = read_plain(input, record, err);

		if (got <= 0 || step_over(input, *record))
			return got;
	}
	return 0;
}

void perf_input_free(struct perf_input *input)
{
	ZSTD_freeDCtx(input->zstd);
	buffer_free(&input->window);
	buffer_free(&input->unpacked);
}
