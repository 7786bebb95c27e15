/* Looks up the name and process of each task that a recording holds. */
#pragma once

#include "file/meta.h"
#include "tracefs/tracedir.h"

struct task_names;

/*
 * `trust_proc` says that /proc numbers tasks as ftrace does. `wants_bits` asks which programs are
 * 32-bit, as the numbers of system calls need. NULL when out of memory.
 */
struct task_names *task_names_new(const struct tracedir *top, bool trust_proc, bool wants_bits);
void task_names_free(struct task_names *names);

/* While the events tell of every new name, a known task is looked up only to be stated again. */
void task_names_rely_on_events(struct task_names *names, bool relies);
/* From any thread. False when out of memory. */
bool task_names_note(struct task_names *names, const uint64_t *pids, size_t count);
/* Adds what is new about the tasks noted since the last flush. */
int task_names_flush(struct task_names *names, struct meta *news, struct error *err);
