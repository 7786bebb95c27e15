/* A system call from its entry to its return. */
#pragma once

#include "model/descriptors/call_kinds.h"
#include "model/descriptors/state.h"

/* 0 for none. */
static inline uint64_t call_argument(const struct file_call *call, uint8_t number)
{
	return number ? call->arguments[number - 1] : 0;
}

/* Where one of the names that a call was given leads, and what an open or chdir arrives at. */
struct path call_path_at(struct descriptors *descriptors, const struct file_call *call,
			 enum direction end);
struct path call_path(struct descriptors *descriptors, const struct file_call *call);

/* The path or address that a listing gives the call, or NULL. */
const char *call_subject(struct descriptors *descriptors, const struct file_call *call,
			 bool has_succeeded);

/* What calls do to descriptors: as they begin, as the kernel installs one, and once they succeed.
 */
void change_at_entry(struct descriptors *descriptors, struct file_thread *thread);
void change_at_install(struct descriptors *descriptors, struct file_thread *thread, int32_t fd);
void change_at_return(struct descriptors *descriptors, struct file_thread *thread, int32_t result);
