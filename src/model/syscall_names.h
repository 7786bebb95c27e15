/*
 * Names for the numbers in raw_syscalls. A 32-bit program on a 64-bit kernel has numbers of its
 * own, and the events do not say which a task uses.
 */
#pragma once

#include "model/model.h"

struct syscall_name {
	const char *text; /* interned; "syscall_N" if the number or the architecture is unknown */
	bool is_compat;   /* the task runs a 32-bit program, on a 64-bit kernel */
	bool is_presumed; /* nothing has shown whether it does */
};

/* Call it before listening for raw_syscalls. */
void syscall_names_start(struct model *model);
/* Of the raw_syscalls event that is being handled. */
struct syscall_name syscall_name_of(const struct ktr_event *event);
/* On the kernel that ktr runs on. */
const char *native_syscall_name(struct arena *arena, int64_t number);
