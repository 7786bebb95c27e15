/* What /proc says about tasks. */
#pragma once

#include "file/meta.h"

#define KERNEL_COMM_LENGTH 15

/* As a struct task_note, with room for any name. */
struct task_facts {
	uint64_t stated_at;
	int32_t tgid;
	uint8_t bits;
	char comm[COMM_SIZE];
};

/* Whether ids here differ from ftrace's, which are those of the first pid namespace. */
bool in_pid_namespace(void);
/* As events give it. False if there is no such task. */
bool task_read_name(pid_t tid, char comm[COMM_SIZE]);
/* Of a child of ktr's. One that an exec left to it, or an orphan, is none of its helpers. */
bool child_is_helper(pid_t child);
/* Also true of a zombie. */
bool task_exists(pid_t tid);
/* Leaves `task` alone if there is no such task. */
void task_describe(pid_t tid, struct task_facts *task);
/* 32 or 64, by the program that it runs; 0 for a kernel thread, or one that is gone. */
uint8_t task_bits(pid_t tid);
/* Appends the threads of the process that `pid` belongs to. -1 with errno if it is gone. */
int process_list_threads(pid_t pid, struct ids *threads);
bool process_is_alive(pid_t pid);
/* Adds the process of each of these tasks, once. Fails unless all are alive. */
int processes_find(const struct ids *pids, struct ids *processes, struct error *err);
/* False for an empty list. */
bool processes_are_gone(const struct ids *processes);
