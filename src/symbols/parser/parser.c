#include "symbols/parser/parser.h"

#include "config.h"
#include "symbols/parser/protocol.h"
#include "symbols/unwind/rule_codec.h"

/* So that the parser's patience is for a bounded amount of work. */
#define NAMES_AT_ONCE 256

int parser_start(struct parser *parser, struct error *err)
{
#if HAVE_ELF
	struct sandbox_job *job = &parser->sandbox.job;

	job->name = job->name ? job->name : "ktr-symbols";
	job->serve = serve_question;
	job->context = parser;
	return sandbox_start(&parser->sandbox, err);
#else
	(void)fail(err, "this ktr was built without elfutils\n"
			"Install libdw-dev, and build it again with -Delf=enabled.");
	err->code = ENOEXEC;
	return -1;
#endif
}

void parser_close(struct parser *parser)
{
	sandbox_stop(&parser->sandbox);
	buffer_free(&parser->reply);
}

static struct buffer new_request(enum question question, const struct parsed_file *file)
{
	struct buffer request = {0};

	buffer_put_varint(&request, question);
	buffer_put_varint(&request, file->id);
	buffer_printf(&request, "%s%c%s%c", file->root ? file->root : "", 0, file->path, 0);
	return request;
}

static int refuse_nonsense(struct parser *parser, struct error *err)
{
	sandbox_stop(&parser->sandbox);
	return fail(err, "the parser's answer makes no sense");
}

/* Returns its status, or -1. */
static int exchange(struct parser *parser, struct bytes request, int fd, struct cursor *answer,
		    struct error *err)
{
	if ((!parser->sandbox.pid && parser_start(parser, err)) ||
	    sandbox_call(&parser->sandbox, request, fd, &parser->reply, err))
		return -1;
	*answer = cursor_over(buffer_bytes(&parser->reply), false);

	int status = (int)cursor_varint_up_to(answer, STATUS_NOT_ELF);

	return answer->failed ? refuse_nonsense(parser, err) : status;
}

static int ask(struct parser *parser, const struct parsed_file *file, const struct buffer *request,
	       struct cursor *answer, struct error *err)
{
	struct bytes bytes = buffer_bytes(request);
	int status = STATUS_NEEDS_FILE;

	if (request->failed)
		return fail_memory(err);
	if (parser->sandbox.pid) {
		status = exchange(parser, bytes, -1, answer, err);
		if (status == STATUS_NEEDS_FILE)
			status = exchange(parser, bytes, file->fd, answer, err);
		/* Other files may have used up its memory, so a new process gets to try. */
		if (status < 0 && err->code != ETIMEDOUT)
			status = STATUS_NEEDS_FILE;
	}
	if (status == STATUS_NEEDS_FILE)
		status = exchange(parser, bytes, file->fd, answer, err);
	if (status <= STATUS_ANSWERED)
		return status;
	(void)fail(err, "%s is not an ELF program or library", file->path);
	err->code = ENOEXEC;
	return -1;
}

static int conclude(struct parser *parser, const struct cursor *answer, bool had_memory,
		    struct error *err)
{
	if (answer->failed)
		return refuse_nonsense(parser, err);
	return had_memory ? 0 : fail_memory(err);
}

void parser_forget(struct parser *parser, uint64_t id)
{
	CLEANUP(buffer_free)
	struct buffer request = new_request(ASK_FORGET, &(struct parsed_file){id, .path = ""});
	struct cursor answer;
	struct error ignored;

	if (parser->sandbox.pid && !request.failed)
		exchange(parser, buffer_bytes(&request), -1, &answer, &ignored);
}

int parser_query(struct parser *parser, const struct parsed_file *file, elf_query *query,
		 struct bytes question, struct buffer *answer, struct error *err)
{
	CLEANUP(buffer_free) struct buffer request = new_request(ASK_QUERY, file);
	struct cursor reply;

	buffer_add(&request, (const void *)&query, sizeof(query));
	buffer_add(&request, question.data, question.size);
	buffer_add_char(&request, '\0');
	if (ask(parser, file, &request, &reply, err))
		return err->code == ENOEXEC ? -1 : error_context(err, "cannot read %s", file->path);
	enum outcome outcome = cursor_varint_up_to(&reply, QUERY_MISUSED);

	answer->size = 0;
	buffer_add(answer, reply.at, reply.left);
	if (conclude(parser, &reply, !answer->failed, err))
		return -1;
	if (outcome == QUERY_ANSWERED)
		return 0;
	error_set(err, outcome == QUERY_MISUSED, 0, "%s", buffer_text(answer));
	return -1;
}

static struct file_range get_range(struct cursor *answer)
{
	struct file_range range;

	range.offset = cursor_varint(answer);
	range.size = cursor_varint(answer);
	range.address = cursor_varint(answer);
	return range;
}

int parser_layout(struct parser *parser, const struct parsed_file *file,
		  struct image_layout *layout, struct error *err)
{
	CLEANUP(buffer_free) struct buffer request = new_request(ASK_LAYOUT, file);
	struct cursor answer;
	bool ok = true;

	if (ask(parser, file, &request, &answer, err))
		return -1;
	struct bytes id = cursor_bytes(&answer, cursor_varint_up_to(&answer, LONGEST_BUILD_ID));

	*layout = (struct image_layout){.constants = get_range(&answer)};
	for (size_t i = 0; i < id.size; i++)
		snprintf(layout->build_id + 2 * i, 3, "%02x", (uint8_t)id.data[i]);
	while (ok && answer.left && layout->code.count < MOST_CODE_SEGMENTS)
		ok = array_add(&layout->code, get_range(&answer));
	if (!conclude(parser, &answer, ok, err))
		return 0;
	layout_free(layout);
	return -1;
}

int parser_rule(struct parser *parser, const struct parsed_file *file,
		const struct machine *machine, uint64_t address, struct intern *pool,
		const struct rule **rule, uint64_t *end, struct error *err)
{
	CLEANUP(buffer_free) struct buffer request = new_request(ASK_RULE, file);
	struct cursor answer;

	buffer_put_varint(&request, machine->elf_machine);
	buffer_put_varint(&request, address);
	if (ask(parser, file, &request, &answer, err))
		return -1;
	*end = cursor_varint(&answer);

	bool has_rule = answer.left;

	*rule = has_rule ? rule_decode(&answer, pool) : NULL;
	return conclude(parser, &answer, *rule || !has_rule, err);
}

static const char *get_text(struct cursor *answer)
{
	const char *text = cursor_string(answer);

	if (strlen(text) > 2 * LONGEST_NAME)
		cursor_fail(answer);
	return text;
}

static bool is_known(const struct name_sink *sink, uint64_t key)
{
	return sink->known && map_get(sink->known, key);
}

static bool make_known(const struct name_sink *sink, uint64_t key)
{
	return !sink->known || map_put(sink->known, key, sink->known);
}

/* These are false when out of memory. */
static bool take_symbol(struct cursor *answer, bool has_name, const struct name_sink *sink)
{
	struct symbol symbol = {.start = cursor_varint(answer), .is_code = true};

	symbol.size = cursor_varint(answer);
	if (has_name) {
		symbol.is_code = cursor_varint_up_to(answer, 1);
		symbol.name = get_text(answer);
		symbol.file = get_text(answer);
		symbol.line = cursor_varint_up_to(answer, UINT32_MAX);
	}
	uint64_t key = has_name ? symbol.start : ~symbol.start;

	if (answer->failed || is_known(sink, key) || symbol.start + symbol.size < symbol.start)
		return true;
	return symtab_add(has_name ? sink->symbols : sink->nameless, &symbol) &&
	       make_known(sink, key);
}

static bool take_inlined(struct cursor *answer, const uint64_t *addresses, size_t address_count,
			 const struct name_sink *sink)
{
	uint64_t index = cursor_varint_up_to(answer, address_count - 1), keys[MOST_INLINED];
	size_t count = cursor_varint_up_to(answer, MOST_INLINED);

	for (size_t i = 0; i < count; i++) {
		struct inlined_function function = {get_text(answer)};

		function.file = get_text(answer);
		function.line = cursor_varint_up_to(answer, UINT32_MAX);
		keys[i] = inlined_function_key(&function);
		if (!answer->failed && !is_known(sink, keys[i]) &&
		    (!inlines_add_function(sink->inlines, keys[i], &function) ||
		     !make_known(sink, keys[i])))
			return false;
	}
	return answer->failed || index >= address_count ||
	       inlines_add_chain(sink->inlines, addresses[index], keys, count);
}

static int take_findings(struct parser *parser, struct cursor *answer, const uint64_t *addresses,
			 size_t count, const struct name_sink *sink, struct error *err)
{
	bool ok = true;

	while (ok && answer->left) {
		enum finding finding =
			cursor_varint_up_to(answer, count ? FOUND_INLINED : FOUND_SYMBOL);

		ok = finding == FOUND_INLINED ? take_inlined(answer, addresses, count, sink)
					      : take_symbol(answer, finding == FOUND_SYMBOL, sink);
	}
	return conclude(parser, answer, ok, err);
}

int parser_names(struct parser *parser, const struct parsed_file *file, const uint64_t *addresses,
		 size_t count, bool with_dwarf, const struct name_sink *sink, struct error *err)
{
	for (size_t done = 0, now; (now = MIN(count - done, NAMES_AT_ONCE)); done += now) {
		CLEANUP(buffer_free) struct buffer request = new_request(ASK_NAMES, file);
		struct cursor answer;

		buffer_put_varint(&request, with_dwarf);
		for (size_t i = 0; i < now; i++)
			buffer_put_varint(&request, addresses[done + i]);
		if (ask(parser, file, &request, &answer, err) ||
		    take_findings(parser, &answer, addresses + done, now, sink, err))
			return -1;
	}
	return 0;
}

int parser_symbols(struct parser *parser, const struct parsed_file *file, enum symbol_choice choice,
		   const struct name_sink *sink, struct error *err)
{
	CLEANUP(buffer_free) struct buffer request = new_request(ASK_SYMBOLS, file);
	struct cursor answer;

	buffer_put_varint(&request, choice);
	if (ask(parser, file, &request, &answer, err))
		return -1;
	return take_findings(parser, &answer, NULL, 0, sink, err);
}

int parser_places(struct parser *parser, const struct parsed_file *file, uint64_t address,
		  struct source_place places[MOST_INLINED + 1], struct error *err)
{
	CLEANUP(buffer_free) struct buffer request = new_request(ASK_PLACES, file);
	struct cursor answer;
	int count = 0;

	buffer_put_varint(&request, address);
	if (ask(parser, file, &request, &answer, err))
		return -1;
	while (answer.left && count <= MOST_INLINED) {
		struct source_place *place = &places[count++];

		place->file = get_text(&answer);
		place->line = cursor_varint_up_to(&answer, UINT32_MAX);
		place->inlined = get_text(&answer);
		place->inlined = *place->inlined ? place->inlined : NULL;
	}
	return conclude(parser, &answer, true, err) ? -1 : count;
}
