#include "file/import.h"

#include "base/io.h"
#include "file/readers.h"

static void keep_struct(struct source *draft)
{
}

static int fill(struct import *import, importer *convert, int scratch, struct buffer *kallsyms,
		struct error *err)
{
	AUTO(sink_free) struct sink *sink = import->sink = ktr_sink_open(scratch, err);
	struct meta *meta = &import->draft.meta;

	if (!sink)
		return -1;
	sink->hurry = true;
	if (convert(import, err))
		return -1;
	/* These stay text, which is parsed only if a report needs it. */
	*kallsyms = meta->kernel.kallsyms;
	meta->kernel.kallsyms = (struct buffer){0};
	return sink_meta(sink, meta, err) ? -1 : sink_finish(sink, err);
}

static struct source *open_scratch(int scratch, struct error *err)
{
	char start[SNIFF_SIZE];
	off_t size = lseek(scratch, 0, SEEK_END);

	if (size < 0 || pread_all(scratch, start, sizeof(start), 0) != sizeof(start)) {
		fail_errno(err, "cannot read its temporary copy");
		return NULL;
	}
	return ktr_source_open(scratch, size, (struct bytes){start, sizeof(start)}, err);
}

struct source *import_source(struct import *import, importer *convert, struct error *err)
{
	static const struct source_ops draft_ops = {.free = keep_struct};
	CLEANUP(buffer_free) struct buffer kallsyms = {0};
	AUTO(close) int scratch = open_scratch_file();

	if (scratch < 0) {
		fail_errno(err, "cannot make a temporary file");
		return NULL;
	}
	source_init(&import->draft, &draft_ops);
	import->draft.size = import->size;
	import->draft.meta.abi = (struct abi){HOST_IS_BIG_ENDIAN, 8};

	AUTO(source_close) struct source *draft = &import->draft;

	if (fill(import, convert, scratch, &kallsyms, err)) {
		if (err->code == ENOSPC)
			error_hint(err,
				   "That is a temporary copy. Set TMPDIR to a folder with room.");
		return NULL;
	}
	struct source *source = open_scratch(scratch, err);

	if (!source)
		return NULL;
	memcpy(source->kind, draft->kind, sizeof(source->kind));
	source->size = draft->size;
	source->converted = take_fd(&scratch);
	source->meta.kernel.kallsyms = kallsyms;
	kallsyms = (struct buffer){0};
	array_each (fault, &draft->faults)
		source_fault(source, "%s", *fault);
	array_each (remark, &draft->remarks)
		source_remark(source, "%s", *remark);
	return source;
}
