#include "capture/host.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "base/io.h"
#include "capture/ring/syscall_buffers.h"
#include "config.h"
#include "file/constants.h"
#include "symbols/running_kernel.h"
#include "tracefs/events.h"
#include "tracefs/ring.h"

int read_online_cpus(struct ids *cpus, struct error *err)
{
	static const char path[] = "/sys/devices/system/cpu/online";
	CLEANUP(buffer_free) struct buffer text = {0};

	if (read_file(path, &text))
		return fail_errno(err, "cannot read %s", path);
	text.size = strcspn(buffer_text(&text), "\n");
	return parse_ids(buffer_text(&text), MAX_CPUS - 1, cpus, err);
}

void allow_many_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static char unescape(char c)
{
	return c == 'n' ? '\n' : c == 't' ? '\t' : c;
}

bool printk_formats_parse(struct meta *meta, struct bytes text)
{
	CLEANUP(buffer_free) struct buffer plain = {0};

	for (struct bytes line; bytes_next_line(&text, &line);) {
		const char *at = memchr(line.data, '"', line.size),
			   *end = line.data + line.size - 1;

		if (!at || at == end)
			continue;
		plain.size = 0;
		/* The kernel leaves a backslash single, so only these three are escapes. */
		for (at++; at < end; at++) {
			bool is_escape = *at == '\\' && at + 1 < end && strchr("nt\"", at[1]);

			buffer_add_char(&plain, is_escape ? unescape(*++at) : *at);
		}
		if (plain.failed ||
		    !meta_set_printk(meta, strtoull(line.data, NULL, 16), buffer_bytes(&plain)))
			return false;
	}
	return true;
}

/* The highest CPU that is online, plus one. */
static uint64_t count_cpus(void)
{
	CLEANUP(ids_free) struct ids online = {0};
	struct error ignored;

	if (read_online_cpus(&online, &ignored))
		return sysconf(_SC_NPROCESSORS_CONF);
	return online.items[online.count - 1] + 1;
}

/* By this, a reader tells whether a vmlinux is the right one. */
static bool note_kernel_build_id(struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer hex = {0};

	add_kernel_build_id(&hex);
	return !hex.failed &&
	       (!hex.size || meta_set(meta, META_KERNEL_BUILD_ID, buffer_bytes(&hex)));
}

bool describe_host(struct meta *meta, char **command_line)
{
	CLEANUP(buffer_free) struct buffer command = {0};
	struct utsname names = {0};

	uname(&names);
	for (char **word = command_line; word && *word; word++) {
		buffer_add_text(&command, word == command_line ? "" : " ");
		quote_for_shell(&command, *word);
	}
	return meta_set(meta, META_KERNEL, bytes_of(names.release)) && note_kernel_build_id(meta) &&
	       meta_set(meta, META_ARCH, bytes_of(names.machine)) &&
	       meta_set(meta, META_HOST, bytes_of(names.nodename)) &&
	       meta_set(meta, META_RECORDER, bytes_of("ktr " KTR_VERSION)) &&
	       meta_set(meta, META_COMMAND, buffer_bytes(&command)) &&
	       meta_set_number(meta, META_CPUS, count_cpus());
}

bool describe_block_devices(struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer stats = {0}, names = {0};
	char major[16], minor[16], name[64];

	read_file("/proc/diskstats", &stats);
	buffer_text(&stats);
	struct bytes rest = buffer_bytes(&stats);

	for (struct bytes line; bytes_next_line(&rest, &line);)
		if (sscanf(TEXT("%.*s", (int)line.size, line.data), "%15s %15s %63s", major, minor,
			   name) == 3)
			buffer_printf(&names, "%s:%s %s\n", major, minor, name);
	return !names.failed && meta_set(meta, "block_devices", buffer_bytes(&names));
}

int describe_by_file(struct meta *meta, const char *key, const struct tracedir *dir,
		     const char *file, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (tracedir_read(dir, file, &text, err))
		return -1;
	return meta_set(meta, key, buffer_bytes(&text)) ? 0 : fail_memory(err);
}

int describe_ftrace(struct meta *meta, const struct tracedir *top, struct error *err)
{
	CLEANUP(buffer_free) struct buffer printk = {0};
	struct page_layout layout;
	struct error ignored;

	if (ring_read_layout(top, &layout, err))
		return -1;
	meta->abi = layout.abi;
	/* Without it, a few events show a string's address in place of the string. */
	tracedir_read(top, "printk_formats", &printk, &ignored);
	if (!printk_formats_parse(meta, buffer_bytes(&printk)) ||
	    (tracedir_has(top, SYSCALL_COPY_SIZE) &&
	     !meta_set_number(meta, META_SYSCALL_COPIES, 1)))
		return fail_memory(err);
	if (describe_by_file(meta, META_HEADER_EVENT, top, "events/header_event", err))
		return -1;
	return events_load_ftrace_formats(top, meta->abi, &meta->catalog, err);
}
