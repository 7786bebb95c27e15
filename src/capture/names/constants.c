#include "capture/names/constants.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <sys/times.h>
#include <time.h>

#include "base/io.h"
#include "capture/names/kcore.h"
#include "capture/probes/btf.h"
#include "event/enumerators.h"
#include "event/token.h"
#include "file/constants.h"
#include "file/last_boot.h"

#define BTF_FOLDER "/sys/kernel/btf/"
#define FIRST_WRAP_S 300 /* the kernel starts jiffies so long before 2^32 */

/* Those that stay as they were set at boot, and that the address of a struct page comes from. */
static const char *const variables[] = {"vmemmap_base", "memstart_addr"};

struct wanted {
	char *name; /* first, so that a list of these sorts as one of strings */
	int64_t value;
	bool is_found, is_ambiguous;
};

struct search {
	ARRAY(struct wanted) names; /* in order */
	bool needs_types;
	bool failed;
};

static int by_name(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct wanted *find(const struct search *search, const char *name)
{
	return search->names.count ? bsearch(&name, search->names.items, search->names.count,
					     sizeof(struct wanted), by_name)
				   : NULL;
}

static void want(struct search *search, const char *name)
{
	if (find(search, name))
		return;
	char *copy = strdup(name);
	struct wanted *at = copy ? array_push(&search->names) : NULL;

	if (!at) {
		free(copy);
		search->failed = true;
		return;
	}
	for (; at > search->names.items && strcmp(at[-1].name, name) > 0; at--)
		at[0] = at[-1];
	*at = (struct wanted){copy};
}

/* Types are dear to read, so the names of types and local variables are no reason to. */
static bool looks_like_enumerator(const struct token *token, const char *name)
{
	return (isupper((uint8_t)*name) && !strpbrk(name, "abcdefghijklmnopqrstuvwxyz")) ||
	       (token_is(token - 1, "{") && token_is(token + 1, ","));
}

static void note_name(struct search *search, const struct token *token)
{
	char name[128];
	int64_t value;

	if (token_is(token, "REC") || token_is(token - 1, "->") || token_is(token - 1, ".") ||
	    known_enumerator(token->text, &value))
		return;
	bytes_copy(name, sizeof(name), token->text);
	if (starts_with(name, "jiffies"))
		want(search, CONSTANT_HZ);
	if (token_is(token + 1, "("))
		return;
	bool is_page = token_is(token - 1, "struct") && token_is(token, "page");

	want(search, is_page ? CONSTANT_PAGE_STRUCT : name);
	search->needs_types |= is_page || looks_like_enumerator(token, name);
}

static void scan_format(struct search *search, const struct format *format)
{
	struct tokens tokens = {0};

	search->failed |= !tokens_scan(&tokens, format->print);
	for (size_t i = 1; !search->failed && i < tokens.count; i++)
		if (tokens.items[i].kind == TOKEN_NAME)
			note_name(search, &tokens.items[i]);
	array_free(&tokens);
}

/* An enumerator is local to its source file, so two may have one name. */
static void offer(void *search, const char *name, bool size_of, int64_t value)
{
	struct wanted *wanted = !size_of                ? find(search, name)
				: !strcmp(name, "page") ? find(search, CONSTANT_PAGE_STRUCT)
							: NULL;

	if (!wanted)
		return;
	wanted->is_ambiguous |= wanted->is_found && wanted->value != value;
	wanted->is_found = true;
	wanted->value = value;
}

static void search_types(struct search *search)
{
	CLEANUP(btf_free) struct btf kernel = {0};
	DIR *modules = opendir(BTF_FOLDER);

	if (!modules)
		return;
	btf_load(&kernel, BTF_FOLDER "vmlinux");
	btf_each_constant(&kernel, NULL, offer, search);
	for (struct dirent *entry; kernel.types.count && (entry = readdir(modules));) {
		CLEANUP(btf_free) struct btf module = {0};

		if (*entry->d_name == '.' || !strcmp(entry->d_name, "vmlinux"))
			continue;
		btf_load(&module, TEXT(BTF_FOLDER "%s", entry->d_name));
		btf_each_constant(&module, &kernel, offer, search);
	}
	closedir(modules);
}

static void read_variables(struct search *search, struct kernel_symbols *symbols)
{
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		uint64_t address = find(search, variables[i])
					   ? kernel_symbols_locate(symbols, variables[i])
					   : 0;
		int64_t value;

		if (address && kcore_read_word(address, &value))
			offer(search, variables[i], false, value);
	}
}

/* times() gives jiffies in a coarser unit, and perhaps only 32 bits of that. */
static uint64_t current_jiffies(uint64_t hz)
{
	uint64_t unit = sysconf(_SC_CLK_TCK);
	struct timespec ticked;
	struct tms ignored;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &ticked);

	uint64_t about = ((1ULL << 32) - FIRST_WRAP_S * hz) * unit / hz +
			 jiffies_in(timespec_ns(ticked), unit);
	uint64_t units = about + (int32_t)((uint32_t)times(&ignored) - (uint32_t)about);

	/* The last tick may be some time ago. */
	return units * hz / unit + jiffies_in(monotonic_ns() - timespec_ns(ticked), hz);
}

/* The coarse clock moves once a tick. */
static void measure_ticks(struct search *search, bool is_this_boot, uint64_t now)
{
	struct timespec tick;

	if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) || !tick.tv_nsec)
		return;
	uint64_t hz = (NS_PER_S + tick.tv_nsec / 2) / tick.tv_nsec;

	offer(search, CONSTANT_HZ, false, (int64_t)hz);
	if (is_this_boot)
		offer(search, CONSTANT_JIFFIES, false,
		      (int64_t)(current_jiffies(hz) - jiffies_in(now, hz)));
}

bool describe_constants(struct meta *meta, struct kernel_symbols *symbols, uint64_t now)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	bool is_this_boot = !meta_get(meta, META_LAST_BOOT);
	uint64_t began = monotonic_ns();
	struct search search = {0};

	array_each (format, &meta->catalog.formats)
		scan_format(&search, *format);
	measure_ticks(&search, is_this_boot, now + monotonic_ns() - began);
	if (search.needs_types)
		search_types(&search);
	if (is_this_boot)
		read_variables(&search, symbols);
	array_each (wanted, &search.names) {
		if (wanted->is_found && !wanted->is_ambiguous)
			buffer_printf(&text, "%s %" PRId64 "\n", wanted->name, wanted->value);
		free(wanted->name);
	}
	array_free(&search.names);
	return !search.failed && !text.failed &&
	       (!text.size || meta_set(meta, META_CONSTANTS, buffer_bytes(&text)));
}
