#pragma once

#include <pthread.h>

/* Signals are the caller's business, so the thread takes none. Returns 0, or an errno. */
int start_thread_without_signals(pthread_t *thread, void *(*run)(void *), void *context);
