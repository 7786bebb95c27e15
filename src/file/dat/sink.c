/* A trace.dat as a sink. Nothing reaches the file before the end. */
#include "file/sink.h"

#include "file/dat/output.h"
#include "file/meta_codec.h"

struct dat_sink {
	struct sink sink;
	int fd;
	int version;
	struct meta meta;
	struct spool *spool; /* made for the first batch, when the ABI is known */
};

static struct dat_sink *dat_of(struct sink *sink)
{
	return container_of(sink, struct dat_sink, sink);
}

static int dat_meta(struct sink *sink, struct meta *news, struct error *err)
{
	return meta_merge(&dat_of(sink)->meta, news, err);
}

static int open_spool(struct dat_sink *dat, struct error *err)
{
	uint32_t page_size = 0;

	if (dat->spool)
		return 0;
	if (!dat->meta.abi.long_size)
		return fail(err, "a trace.dat needs the kernel's word size, which the trace lacks");
	array_each (buffer, &dat->meta.buffers)
		page_size = MAX(page_size, buffer->page_size);
	dat->spool = spool_open(dat->meta.abi, page_size, err);
	return dat->spool ? 0 : -1;
}

static int dat_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct dat_sink *dat = dat_of(sink);

	if (batch->buffer >= MAX_BUFFERS || batch->cpu >= MAX_CPUS)
		return fail(err,
			    "CPU %u of buffer %u is above the limits of %d CPUs and %d buffers",
			    batch->cpu, batch->buffer, MAX_CPUS, MAX_BUFFERS);
	if (!meta_buffer(&dat->meta, batch->buffer))
		return fail_memory(err);
	if (open_spool(dat, err) || spool_add(dat->spool, batch, err))
		return -1;
	sink->bytes_written = dat->spool->size;
	return 0;
}

static int dat_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	return 0;
}

static int dat_finish(struct sink *sink, struct error *err)
{
	struct dat_sink *dat = dat_of(sink);

	if (!meta_buffer(&dat->meta, 0))
		return fail_memory(err);
	if (open_spool(dat, err) || spool_flush(dat->spool, err))
		return -1;

	int64_t size = dat_write(dat->fd, dat->version, &dat->meta, dat->spool, err);

	if (size < 0)
		return -1;
	sink->bytes_written = size;
	return 0;
}

static void dat_free(struct sink *sink)
{
	struct dat_sink *dat = dat_of(sink);

	spool_free(dat->spool);
	meta_free(&dat->meta);
	free(dat);
}

struct sink *dat_sink_open(int fd, int version, struct error *err)
{
	static const struct sink_ops ops = {dat_meta, dat_batch, dat_watermark, dat_finish,
					    dat_free};

	if (version != 6 && version != 7) {
		fail_usage(err, "trace.dat has no version %d\nUse 6 or 7.", version);
		return NULL;
	}
	struct dat_sink *dat = calloc(1, sizeof(*dat));

	if (!dat) {
		fail_memory(err);
		return NULL;
	}
	dat->sink.ops = &ops;
	dat->fd = fd;
	dat->version = version;
	return &dat->sink;
}
