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

/* Places are in the kernel's syntax too: "vfs_read", "/path:0x1234" or "/path:0x1234(0x5678)". */
struct site {
	struct probe_note note; /* without `site` and `role` */
	const char *entry;
	bool is_call;              /* `entry` starts a function */
	bool hooks_return;         /* by a kretprobe or uretprobe at `entry` */
	struct strings returns;    /* or else by probes on these instructions */
	struct strings tail_calls; /* and these */
	struct site_fields fields;
	const char *remark;  /* what the user should know of it; or NULL */
	bool is_one_of_many; /* a glob matched it, so the recording goes on if it is refused */
	const char *stem;    /* what to name its event after, if not its function; or NULL */
	bool continues;      /* it is another place of the same USDT probe as the site before it */
	bool is_awaited;     /* its module was not loaded */
	const char *asked;   /* the user's PROBE that gave it; or NULL */
};

enum answer {
	NOT_ASKED,
	ANSWER_NO,
	ANSWER_YES,
};

/* A zeroed one is empty. */
struct sites {
	ARRAY(struct site) all;
	struct map taken;        /* what has a site already */
	struct strings left_out; /* a line for each match of a glob that cannot be probed */
	struct intern strings;
	bool out_of_memory;           /* stays set, so check it once */
	struct elf_files binaries;    /* open until their probes are defined */
	enum answer survives_seccomp; /* a uretprobe, on this kernel */
};

/* Text that lasts as long as the sites; "" when out of memory. */
const char *sites_text(struct sites *sites, const char *format, ...) PRINTF_LIKE(2);
/* A new site, valid until the next. NULL if the same is there already, or when out of memory. */
struct site *sites_add(struct sites *sites, const char *place, bool is_call);
/* `remark` may be NULL. */
void site_add_remark(struct sites *sites, struct site *site, const char *remark);
/* Sets `asked` for those from `first` on. */
void sites_attribute(struct sites *sites, size_t first, const char *probe);
/* Once all are found: ends the sandboxes that have read their binaries. */
void sites_end_parsers(struct sites *sites);
void sites_free(struct sites *sites);
/* Each function costs the kernel time to arm and disarm, so a wide glob needs --force. */
int check_match_count(const struct probe_spec *spec, size_t count, bool force, struct error *err);

static inline bool site_has_exit(const struct site *site)
{
	return site->hooks_return || site->returns.count || site->tail_calls.count;
}
