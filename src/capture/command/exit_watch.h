/* Notes when a process ends. The main thread may then be busy for seconds, with symbols say. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct exit_watch;

/* NULL where the kernel or the memory does not allow it, which the other functions accept. */
struct exit_watch *exit_watch_start(pid_t pid);
/* How long ago it ended, at least; 0 while it runs. */
uint64_t exit_watch_ago(const struct exit_watch *watch);
void exit_watch_free(struct exit_watch *watch);
