/* Where events fire. A pid filter passes only those that fire while a chosen task is running. */
#pragma once

#include <stdbool.h>

/*
 * Whether the event, named "system:event", may fire in an interrupt, a kernel thread or another
 * task, although it is about a chosen task, or about its sockets, timers or requests.
 */
bool event_fires_elsewhere(const char *name);
