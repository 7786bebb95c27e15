#include "capture/names/module_watch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/util.h"
#include "capture/uevents.h"
#include "symbols/kallsyms.h"

#define FLUX_PERIOD_MS 20
#define SKIP_AT_ONCE (64 << 10)
/* The kernel has formatted a line more than was read. */
#define MARGIN 2048

struct module {
	char name[64];
	uint64_t address;
};

struct modules {
	struct module *items;
	size_t count;
	size_t capacity;
};

/*
 * The kernel takes a tenth of a second to list its own symbols, and a module may be gone by then.
 * So a reader of /proc/kallsyms waits just before the first module.
 */
struct waiting_reader {
	int fd;
	size_t offset, goal;
};

struct module_watch {
	pthread_t thread;
	int stop_fd;          /* -1 without a thread */
	pthread_mutex_t lock; /* over the rest */
	struct uevents uevents;
	struct waiting_reader reader;
	struct modules known;
	bool is_in_flux;    /* a module is on its way in or out */
	uint64_t listed_at; /* when `known` was read */
	uint64_t quiet_at;  /* no module had come or gone by then */
	struct symtab changes;
	bool failed;
};

static void skip_ahead(struct waiting_reader *reader)
{
	char skipped[SKIP_AT_ONCE];

	if (reader->fd < 0)
		reader->fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	ssize_t size =
		read_all(reader->fd, skipped, MIN(sizeof(skipped), reader->goal - reader->offset));

	if (size > 0)
		reader->offset += size;
	else
		reader->goal = reader->offset;
}

static bool read_symbols(struct waiting_reader *reader, struct symtab *symbols)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	char chunk[4096];

	do
		skip_ahead(reader);
	while (reader->offset < reader->goal);
	for (ssize_t size; (size = read_all(reader->fd, chunk, sizeof(chunk))) > 0;)
		buffer_add(&text, chunk, size);
	close_at(&reader->fd);
	*reader = (struct waiting_reader){.fd = -1, .goal = reader->goal};
	return !text.failed && kallsyms_parse(symbols, kallsyms_beyond_kernel(buffer_bytes(&text)));
}

static bool list_modules(struct module_watch *watch, struct modules *modules)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	char *rest;

	watch->listed_at = monotonic_ns();
	watch->is_in_flux = false;
	if (read_file("/proc/modules", &text) || !*buffer_text(&text))
		return !text.failed;
	for (char *line = strtok_r(text.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		const char *address = strstr(line, " 0x");
		struct module module = {.address = address ? strtoull(address, NULL, 16) : 0};

		snprintf(module.name, sizeof(module.name), "%.*s", (int)strcspn(line, " "), line);
		watch->is_in_flux |= !strstr(line, " Live ");
		if (!array_add(modules, module))
			return false;
	}
	return true;
}

static bool is_among(const struct modules *modules, const struct module *wanted)
{
	array_each (module, modules)
		if (module->address == wanted->address && !strcmp(module->name, wanted->name))
			return true;
	return false;
}

/* One that has come since the list was made is taken too, as the next reader is not ready yet. */
static bool add_arrivals(struct module_watch *watch, const struct strings *stayed, uint64_t since)
{
	CLEANUP(symtab_free) struct symtab all = {0};
	const char *module = NULL;
	bool is_new = false;

	if (!read_symbols(&watch->reader, &all))
		return false;
	array_each (symbol, &all.symbols) {
		if (symbol->module != module) {
			module = symbol->module;
			is_new = kallsyms_is_module(module) && !strings_contain(stayed, module);
		}
		symbol->since = since;
		if (is_new && !symtab_add(&watch->changes, symbol))
			return false;
	}
	return true;
}

/*
 * A module is announced only after its start-up code has run, so it is dated as early as can be: at
 * the last list, or else when one that it may have replaced was last known to be there.
 */
static bool compare(struct module_watch *watch, const struct modules *now, uint64_t listed_before)
{
	CLEANUP(strings_free) struct strings stayed = {0};

	array_each (module, &watch->known)
		if (is_among(now, module) && !strings_add(&stayed, module->name))
			return false;
	bool has_new = stayed.count < now->count, has_gone = stayed.count < watch->known.count;
	struct symbol gone = {.since = has_new ? watch->quiet_at : watch->listed_at};

	for (size_t i = 0; has_gone && i < watch->known.count; i++) {
		gone.module = watch->known.items[i].name;
		if (!strings_contain(&stayed, gone.module) && !symtab_add(&watch->changes, &gone))
			return false;
	}
	return !has_new || add_arrivals(watch, &stayed, has_gone ? gone.since : listed_before);
}

static void look(struct module_watch *watch)
{
	struct modules now = {0};
	uint64_t listed_before = watch->listed_at;

	watch->failed |= !list_modules(watch, &now) || !compare(watch, &now, listed_before);
	array_free(&watch->known);
	watch->known = now;
	watch->quiet_at = watch->listed_at;
}

static void look_if_due(struct module_watch *watch, bool is_due)
{
	uint64_t now = monotonic_ns();

	if (uevents_happened(&watch->uevents) || watch->is_in_flux || is_due)
		look(watch);
	else
		watch->quiet_at = now;
}

/* Sleeps until the kernel announces something, unless a change is under way. */
static void *run(void *argument)
{
	struct module_watch *watch = argument;
	AUTO(close) int notices = uevents_subscribe();
	struct pollfd waits[] = {{watch->stop_fd, POLLIN}, {notices, POLLIN}};

	/* A rename by the main thread would fire the trigger that waits for COMMAND's exec. */
	pthread_setname_np(pthread_self(), "ktr-modules");
	for (int wait_ms = 0; poll(waits, COUNT_OF(waits), wait_ms) <= 0 || !waits[0].revents;) {
		if (!uevents_mention(notices, "@/module/") && wait_ms < 0)
			continue;
		pthread_mutex_lock(&watch->lock);
		look_if_due(watch, false);
		if (watch->reader.offset < watch->reader.goal)
			skip_ahead(&watch->reader);
		wait_ms = watch->is_in_flux ? FLUX_PERIOD_MS : -1;
		/* Even a short wait lets a collection have the lock. */
		if (watch->reader.offset < watch->reader.goal)
			wait_ms = 1;
		pthread_mutex_unlock(&watch->lock);
	}
	return NULL;
}

struct module_watch *module_watch_new(void)
{
	struct module_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return NULL;
	watch->stop_fd = watch->reader.fd = -1;
	pthread_mutex_init(&watch->lock, NULL);
	watch->failed = !list_modules(watch, &watch->known);
	watch->quiet_at = watch->listed_at;
	return watch;
}

static bool has_modules(void)
{
	return !access("/proc/modules", R_OK);
}

void module_watch_get_ahead(struct module_watch *watch, struct bytes kallsyms)
{
	size_t proper = kallsyms.size - kallsyms_beyond_kernel(kallsyms).size;
	struct stat status;

	/* A container may put something else there, which need not be readable twice. */
	if (!has_modules() || stat("/proc/kallsyms", &status) || !S_ISREG(status.st_mode))
		return;
	watch->reader.goal = proper - MIN(proper, MARGIN);
	while (watch->reader.offset < watch->reader.goal)
		skip_ahead(&watch->reader);
}

void module_watch_start(struct module_watch *watch)
{
	if (!has_modules())
		return;
	watch->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (watch->stop_fd >= 0 && pthread_create(&watch->thread, NULL, run, watch))
		close(take_fd(&watch->stop_fd));
}

bool module_watch_read_symbols(struct module_watch *watch, struct symtab *symbols)
{
	pthread_mutex_lock(&watch->lock);

	bool ok = read_symbols(&watch->reader, symbols);

	pthread_mutex_unlock(&watch->lock);
	return ok;
}

bool module_watch_collect(struct module_watch *watch, bool may_be_starting, struct symtab *changes)
{
	pthread_mutex_lock(&watch->lock);
	look_if_due(watch, may_be_starting);
	*changes = watch->changes;
	watch->changes = (struct symtab){0};

	bool ok = !watch->failed;

	pthread_mutex_unlock(&watch->lock);
	return ok;
}

void module_watch_free(struct module_watch *watch)
{
	if (!watch)
		return;
	if (watch->stop_fd >= 0) {
		eventfd_write(watch->stop_fd, 1);
		pthread_join(watch->thread, NULL);
	}
	close_at(&watch->stop_fd);
	close_at(&watch->reader.fd);
	uevents_close(&watch->uevents);
	pthread_mutex_destroy(&watch->lock);
	array_free(&watch->known);
	symtab_free(&watch->changes);
	free(watch);
}
