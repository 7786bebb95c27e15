/*
 * A persistent instance outlasts a reboot, after which the kernel and its modules lie elsewhere.
 * Its file last_boot_info says where they were.
 */
#pragma once

#include "file/sink.h"

/* The property that keeps that file's text. */
#define META_LAST_BOOT "last_boot_info"

/* Whether the text says that the instance holds an earlier boot's events. */
bool is_last_boot(struct bytes info);
/*
 * Adds this boot's symbols and strings to `then`, at the addresses that they had. What cannot be
 * placed is left out. False when out of memory.
 */
bool last_boot_translate(struct bytes info, struct bytes kallsyms, const struct map *printk,
			 struct meta *then);
/*
 * A sink for such an instance's events, which stands before `out`. `news` is the first metadata,
 * and is put right at once. NULL when out of memory.
 */
struct sink *last_boot_sink_open(struct bytes info, struct bytes kallsyms, struct meta *news,
				 struct sink *out);
