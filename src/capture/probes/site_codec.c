#include "capture/probes/site_codec.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/cursor.h"

#define LONGEST_TEXT (1 << 16)

enum {
	HOOKS_RETURN = 1,
	IS_ONE_OF_MANY = 2,
	CONTINUES = 4,
};

/* `text` may be NULL. */
static void put_text(struct buffer *out, const char *text)
{
	buffer_add(out, text, text ? strnlen(text, LONGEST_TEXT) : 0);
	buffer_add_char(out, '\0');
}

static void put_place(struct buffer *out, const char *place)
{
	char *rest;

	buffer_put_varint(out, strtoull(place, &rest, 16));
	buffer_put_varint(out, *rest ? strtoull(rest + 1, NULL, 16) : 0);
}

static void put_list(struct buffer *out, const struct strings *list,
		     void (*put)(struct buffer *out, const char *item))
{
	buffer_put_varint(out, list->count);
	array_each (item, list)
		put(out, *item);
}

static void put_site(struct buffer *out, const struct site *site)
{
	put_place(out, site->entry);
	buffer_put_varint(out, site->is_call);
	buffer_put_varint(out, (site->hooks_return ? HOOKS_RETURN : 0) |
				       (site->is_one_of_many ? IS_ONE_OF_MANY : 0) |
				       (site->continues ? CONTINUES : 0));
	buffer_put_varint(out, site->note.address);
	buffer_put_varint(out, site->note.line);
	put_text(out, site->note.function);
	put_text(out, site->note.file);
	put_text(out, site->stem);
	put_text(out, site->remark);
	put_text(out, site->fields.entry);
	put_text(out, site->fields.exit);
	put_text(out, site->fields.tail_call);
	put_list(out, &site->returns, put_place);
	put_list(out, &site->tail_calls, put_place);
}

void sites_encode(const struct sites *sites, struct buffer *out)
{
	put_list(out, &sites->left_out, put_text);
	array_each (site, &sites->all)
		put_site(out, site);
	out->failed |= sites->out_of_memory;
}

struct decoder {
	struct cursor in;
	struct sites *sites;
	const struct guarded_elf *binary;
	uint64_t last_offset;
	bool follows_site; /* the one before was added */
};

static const char *get_text(struct decoder *decoder)
{
	const char *text = cursor_string(&decoder->in);

	if (strlen(text) > LONGEST_TEXT)
		cursor_fail(&decoder->in);
	return decoder->in.failed ? "" : sites_text(decoder->sites, "%s", text);
}

static const char *get_text_or_null(struct decoder *decoder)
{
	const char *text = get_text(decoder);

	return *text ? text : NULL;
}

/* They follow the place on its line, so they must neither add to that nor start another line. */
static const char *get_fields(struct decoder *decoder)
{
	const char *text = get_text(decoder);

	for (const char *at = text; *at; at++)
		if (*text != ' ' || (uint8_t)*at < ' ')
			cursor_fail(&decoder->in);
	return text;
}

/*
 * By our descriptor, not the path: that may hold spaces, lie in a container, or by now name a
 * rebuilt file, in which these offsets would ruin other instructions.
 */
static const char *get_place(struct decoder *decoder)
{
	uint64_t offset = cursor_varint_up_to(&decoder->in, decoder->last_offset);
	uint64_t semaphore = cursor_varint_up_to(&decoder->in, decoder->last_offset);

	return sites_text(decoder->sites, "/proc/self/fd/%d:0x%" PRIx64 "%s", decoder->binary->fd,
			  offset, semaphore ? TEXT("(0x%" PRIx64 ")", semaphore) : "");
}

static void get_list(struct decoder *decoder, struct strings *list,
		     const char *(*get)(struct decoder *decoder))
{
	for (uint64_t left = cursor_varint(&decoder->in); left && !decoder->in.failed; left--)
		decoder->sites->out_of_memory |= !strings_add(list, get(decoder));
}

static void get_site(struct decoder *decoder)
{
	struct cursor *in = &decoder->in;
	const char *place = get_place(decoder);
	struct site known = {0};
	struct site *site = sites_add(decoder->sites, place, cursor_varint_up_to(in, 1)) ?: &known;
	uint64_t flags = cursor_varint(in);

	site->hooks_return = flags & HOOKS_RETURN;
	site->is_one_of_many = flags & IS_ONE_OF_MANY;
	site->continues = flags & CONTINUES && decoder->follows_site;
	decoder->follows_site = site != &known;
	site->note.is_user = true;
	site->note.object = decoder->binary->path;
	site->note.address = cursor_varint(in);
	site->note.line = cursor_varint_up_to(in, UINT32_MAX);
	site->note.function = get_text(decoder);
	site->note.file = get_text(decoder);
	site->stem = get_text_or_null(decoder);
	site->remark = get_text_or_null(decoder);
	site->fields.entry = get_fields(decoder);
	site->fields.exit = get_fields(decoder);
	site->fields.tail_call = get_fields(decoder);
	get_list(decoder, &site->returns, get_place);
	get_list(decoder, &site->tail_calls, get_place);
	strings_free(&known.returns);
	strings_free(&known.tail_calls);
}

int sites_decode(struct sites *sites, struct bytes bytes, const struct guarded_elf *binary,
		 struct error *err)
{
	struct stat status;

	if (fstat(binary->fd, &status))
		return fail_errno(err, "cannot read %s", binary->path);
	struct decoder decoder = {cursor_over(bytes, false), sites, binary,
				  MAX(status.st_size, 1) - 1};

	get_list(&decoder, &sites->left_out, get_text);
	while (decoder.in.left && !decoder.in.failed)
		get_site(&decoder);
	if (decoder.in.failed)
		return fail(err, "%s is damaged: it gives a probe that is not within it",
			    binary->path);
	return sites->out_of_memory ? fail_memory(err) : 0;
}
