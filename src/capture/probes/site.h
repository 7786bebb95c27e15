/* A function or point to probe, resolved to what the kernel needs to hear. */
#pragma once

#include "capture/probes/spec.h"
#include "file/meta.h"
#include "symbols/user/find_binary.h"

/* What each of a site's events fetches, in the kernel's syntax: " a=%di:s32 b=%si:x64". */
struct site_fields {
	const char *entry;
	const char *exit;
	const char *tail_call;
};

/* Places are in the kernel's syntax too: "vfs_read" or "/path:0x1234". */
struct site {
	struct probe_note note; /* without `site` and `role` */
	const char *entry;
	bool hooks_return;         /* by a kretprobe or uretprobe at `entry` */
	struct strings returns;    /* or else by probes on these instructions */
	struct strings tail_calls; /* and these */
	struct site_fields fields;
	const char *remark;  /* what the user should know of it; or NULL */
	bool is_one_of_many; /* a glob matched it, so the recording goes on if it is refused */
};

/* A zeroed one is empty. */
struct sites {
	ARRAY(struct site) all;
	struct map taken;        /* what has a site already */
	struct strings left_out; /* a line for each match of a glob that cannot be probed */
	struct intern strings;
	bool out_of_memory;        /* stays set, so check it once */
	struct elf_files binaries; /* open until their probes are defined */
};

/* Text that lasts as long as the sites; "" when out of memory. */
const char *sites_text(struct sites *sites, const char *format, ...) PRINTF_LIKE(2);
/* A new site, valid until the next. NULL if the same is there already, or when out of memory. */
struct site *sites_add(struct sites *sites, const char *place, bool is_call);
void sites_free(struct sites *sites);
/* Each function costs the kernel time to arm and disarm, so a wide glob needs --force. */
int check_match_count(const struct probe_spec *spec, size_t count, bool force, struct error *err);

static inline bool site_has_exit(const struct site *site)
{
	return site->hooks_return || site->returns.count || site->tail_calls.count;
}
