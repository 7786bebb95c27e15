/* The parser's own process: it keeps files open, and hands each question on. */
#include "symbols/parser/protocol.h"

#include "base/map.h"
#include "symbols/parser/parser.h"
#include "symbols/unwind/image.h"
#include "symbols/unwind/rule_codec.h"

/* Each may take three descriptors, with its debug files. */
#define MOST_OPEN_FILES 256

struct served_file {
	struct elf_file *file;
	struct image *image;
	uint64_t used_at;
};

struct served_files {
	struct map by_id;
	uint64_t questions;
	bool opens_files;
};

static void forget(struct served_files *files, uint64_t id)
{
	struct served_file *served = map_remove(&files->by_id, id);

	if (!served)
		return;
	image_free(served->image);
	elf_file_close(served->file);
	free(served);
}

static void forget_stalest(struct served_files *files)
{
	uint64_t id = 0, used_at = UINT64_MAX;

	map_each (slot, &files->by_id) {
		const struct served_file *served = slot->value;

		if (served->used_at < used_at)
			id = slot->key, used_at = served->used_at;
	}
	forget(files, id);
}

static struct served_file *adopt(struct served_files *files, uint64_t id, const char *root,
				 const char *path, const struct sandbox_request *request)
{
	struct error ignored;

	forget(files, id);
	if (files->by_id.count >= MOST_OPEN_FILES)
		forget_stalest(files);
	struct elf_file *file = elf_file_adopt(request->fd, root, path, &ignored);
	struct served_file *served = file ? map_obtain(&files->by_id, id, sizeof(*served)) : NULL;

	if (served) {
		served->file = file;
		elf_file_borrow_through(file, request->link);
		if (!files->opens_files)
			elf_file_shun_split_dwarf(file);
	}
	return served;
}

static void answer_rule(struct served_file *served, struct cursor *question, struct buffer *reply)
{
	const struct machine *machine =
		cursor_varint(question) == EM_AARCH64 ? &machine_arm64 : &machine_x86_64;
	uint64_t address = cursor_varint(question), end = address + 1;

	if (!served->image)
		served->image = image_new(served->file, machine);
	const struct rule *rule = served->image ? image_rule(served->image, address, &end) : NULL;

	buffer_put_varint(reply, end);
	if (rule)
		rule_encode(rule, reply);
}

static void answer_query(struct elf_file *file, struct cursor *question, struct buffer *reply)
{
	CLEANUP(buffer_free) struct buffer found = {0};
	struct error err;
	elf_query *query;

	memcpy((void *)&query, cursor_bytes(question, sizeof(query)).data, sizeof(query));
	if (query(file, (struct bytes){question->at, question->left - 1}, &found, &err)) {
		buffer_put_varint(reply, err.is_usage ? QUERY_MISUSED : QUERY_FAILED);
		buffer_add_text(reply, err.message);
		return;
	}
	buffer_put_varint(reply, QUERY_ANSWERED);
	buffer_add(reply, found.data, found.size);
	reply->failed |= found.failed;
}

static void answer(struct served_file *served, enum question asked, struct cursor *question,
		   struct buffer *reply)
{
	if (asked == ASK_LAYOUT)
		answer_layout(served->file, reply);
	else if (asked == ASK_RULE)
		answer_rule(served, question, reply);
	else if (asked == ASK_NAMES)
		answer_names(served->file, question, reply);
	else if (asked == ASK_SYMBOLS)
		answer_symbols(served->file, question, reply);
	else if (asked == ASK_QUERY)
		answer_query(served->file, question, reply);
	else
		answer_places(served->file, question, reply);
}

static void serve(struct served_files *files, const struct sandbox_request *request,
		  struct buffer *reply)
{
	struct cursor question = cursor_over(request->bytes, false);
	enum question asked = cursor_varint(&question);
	uint64_t id = cursor_varint(&question);
	const char *root = cursor_string(&question), *path = cursor_string(&question);
	struct served_file *served = request->fd < 0 ? map_get(&files->by_id, id)
						     : adopt(files, id, root, path, request);

	if (asked == ASK_FORGET) {
		forget(files, id);
		buffer_put_varint(reply, STATUS_ANSWERED);
	} else if (!served) {
		buffer_put_varint(reply, request->fd < 0 ? STATUS_NEEDS_FILE : STATUS_NOT_ELF);
	} else {
		served->used_at = ++files->questions;
		buffer_put_varint(reply, STATUS_ANSWERED);
		answer(served, asked, &question, reply);
	}
}

void serve_question(void *context, const struct sandbox_request *request, struct buffer *reply)
{
	struct parser *parser = context;

	errno = 0;
	if (parser->served || (parser->served = calloc(1, sizeof(*parser->served)))) {
		parser->served->opens_files = parser->sandbox.job.opens_files;
		serve(parser->served, request, reply);
	}
	/* Short of memory, libelf says that a section is not there. */
	reply->failed |= errno == ENOMEM;
}
