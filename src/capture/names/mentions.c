#include "capture/names/mentions.h"

#include <ctype.h>

#define MAX_ADDRESS_FIELDS 8

struct kind {
	size_t count;
	struct field fields[MAX_ADDRESS_FIELDS]; /* without their strings */
};

struct mentions {
	struct kernel_symbols *symbols;
	struct task_names *names;
	struct field pid;
	ARRAY(struct kind *) kinds; /* by id; NULL for one without addresses */
};

/* Passes each value on about once a batch, and in bulk, as the takers have locks. */
struct sieve {
	uint64_t seen[4096];
	uint64_t fresh[256];
	size_t count;
};

/* The end of the C expression at `at`: the next comma outside brackets and quotes. */
static const char *end_of_argument(const char *at)
{
	char quote = 0;

	for (int depth = 0; *at && (quote || depth > 0 || *at != ','); at++) {
		if (quote && *at == '\\' && at[1])
			at++;
		else if (quote)
			quote = *at == quote ? 0 : quote;
		else if (*at == '"' || *at == '\'')
			quote = *at;
		else
			depth += !!strchr("([{", *at) - !!strchr(")]}", *at);
	}
	return at;
}

static bool uses_field(const char *at, const char *end, const char *name)
{
	size_t length = strlen(name);

	for (; (at = strstr(at, "->")) && at < end; at += 2)
		if (starts_with(at + 2, name) && !isalnum((unsigned char)at[2 + length]) &&
		    at[2 + length] != '_')
			return true;
	return false;
}

static bool is_printed_as_symbol(const char *print, const char *name)
{
	const char *text_end = end_of_argument(print), *argument = text_end;

	for (const char *at = print; (at = strchr(at, '%')) && at < text_end && *argument;) {
		if (*++at == '%') {
			at++;
			continue;
		}
		for (; *at && strchr("-+ #.0123456789*hlLzjt", *at); at++)
			if (*at == '*' && *argument)
				argument = end_of_argument(argument + 1);
		const char *end = *argument ? end_of_argument(argument + 1) : argument;

		if (*at == 'p' && at[1] && strchr("sSfFB", at[1]) &&
		    uses_field(argument, end, name))
			return true;
		argument = end;
	}
	return false;
}

bool field_names_kernel_symbol(const struct format *format, const struct field *field)
{
	static const char *const by_name[] = {"__probe_ip", "__probe_func", "__probe_ret_ip",
					      "lock_addr", "retaddr"};

	if (field->shape == FIELD_STRING || !strcmp(format->full_name, "ftrace:user_stack"))
		return false;
	if (!strcmp(format->full_name, "ftrace:kernel_stack"))
		return !strcmp(field->name, "caller");
	/* Older kernels print it as a bare pointer. */
	if (!strcmp(format->full_name, "skb:kfree_skb"))
		return !strcmp(field->name, "location");
	for (size_t i = 0; i < COUNT_OF(by_name); i++)
		if (!strcmp(field->name, by_name[i]))
			return true;
	return is_printed_as_symbol(format->print, field->name);
}

bool mentions_kernel_code(const struct meta *meta, const struct format *format)
{
	const struct probe_note *probe = map_get(&meta->probes, format->id);

	array_each (field, &format->fields)
		if (field_names_kernel_symbol(format, field))
			return !(probe && probe->is_user);
	return false;
}

static bool add_kind(struct mentions *mentions, const struct format *format)
{
	struct kind kind = {0};

	array_each (field, &format->fields)
		if (kind.count < MAX_ADDRESS_FIELDS && field_names_kernel_symbol(format, field))
			kind.fields[kind.count++] = *field;
	struct kind **slot = array_at(&mentions->kinds, format->id);

	if (!slot || !(*slot = malloc(sizeof(kind))))
		return false;
	**slot = kind;
	return true;
}

struct mentions *mentions_new(const struct meta *meta, struct kernel_symbols *symbols,
			      struct task_names *names)
{
	struct mentions *mentions = calloc(1, sizeof(*mentions));

	if (!mentions)
		return NULL;
	mentions->symbols = symbols;
	mentions->names = names;
	array_each (format, &meta->catalog.formats) {
		if ((*format)->pid && !mentions->pid.size)
			mentions->pid = *(*format)->pid;
		if (mentions_kernel_code(meta, *format) && !add_kind(mentions, *format)) {
			mentions_free(mentions);
			return NULL;
		}
	}
	return mentions;
}

void mentions_free(struct mentions *mentions)
{
	if (!mentions)
		return;
	array_each (kind, &mentions->kinds)
		free(*kind);
	array_free(&mentions->kinds);
	free(mentions);
}

/* True once `fresh` is full. */
static inline bool sieve_add(struct sieve *sieve, uint64_t value)
{
	uint64_t *slot = &sieve->seen[value * 0x9e3779b97f4a7c15ULL >> 52];

	if (likely(*slot == value))
		return false;
	*slot = sieve->fresh[sieve->count++] = value;
	return sieve->count == COUNT_OF(sieve->fresh);
}

static bool pass_addresses(struct mentions *mentions, struct sieve *sieve)
{
	size_t count = sieve->count;

	sieve->count = 0;
	return !count || kernel_symbols_note(mentions->symbols, sieve->fresh, count);
}

static bool pass_pids(struct mentions *mentions, struct sieve *sieve)
{
	size_t count = sieve->count;

	sieve->count = 0;
	return task_names_note(mentions->names, sieve->fresh, count);
}

static bool scan_field(struct mentions *mentions, struct sieve *sieve, const struct field *field,
		       const struct record *record)
{
	if (likely(field->shape == FIELD_NUMBER))
		return !sieve_add(sieve, field_number(field, record)) ||
		       pass_addresses(mentions, sieve);
	struct bytes bytes = field_bytes(field, record);

	for (size_t i = 0; i < bytes.size / field->element_size; i++)
		if (sieve_add(sieve, field_element(field, bytes, i)) &&
		    !pass_addresses(mentions, sieve))
			return false;
	return true;
}

bool mentions_scan(struct mentions *mentions, const struct batch *batch)
{
	struct sieve pids = {0}, addresses = {0};
	uint64_t last_pid = 0;

	array_each (record, &batch->records) {
		if (unlikely(!record_is_event(record)))
			continue;
		uint64_t pid = field_number(&mentions->pid, record);

		if (pid != last_pid && sieve_add(&pids, pid) && !pass_pids(mentions, &pids))
			return false;
		last_pid = pid;
		const struct kind *kind = record->kind < mentions->kinds.count
						  ? mentions->kinds.items[record->kind]
						  : NULL;

		for (size_t i = 0; kind && i < kind->count; i++)
			if (!scan_field(mentions, &addresses, &kind->fields[i], record))
				return false;
	}
	return pass_pids(mentions, &pids) && pass_addresses(mentions, &addresses);
}
