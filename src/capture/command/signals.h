/*
 * The signals that end a recording. They are blocked, and read from a signalfd. Once one has come
 * it is kept pending, so that whatever waits later on can tell that ktr was asked to end.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

/*
 * For the calling thread and those that it starts later. Call it before starting any. It also
 * blocks, for good, the signals that mean nothing to ktr and would kill it.
 */
void signals_block(void);
/* Forgets those that are pending, and lets later ones end ktr again. */
void signals_unblock(void);
/* Blocks them too. The descriptor does not block, and also reports SIGCHLD. */
int signals_open(struct error *err);

struct stop_signal {
	int number;         /* 0 for none */
	bool from_terminal; /* so the command got it too */
};

struct stop_signal signals_take(int fd);
/* Ends the recording as SIGTERM would, but does not count as a request to end ktr. */
void signals_request_stop(void);

bool signals_have_stop(void);
/* To tell a second one from the first. Put it back afterwards. */
bool signals_take_stop(void);
void signals_put_stop_back(void);
/* Ends ktr as SIGTERM does by default. */
void signals_die(void);

/* SIGUSR2 asks a flight recorder to save. Returns whether one has come since the last call. */
bool signals_take_save_request(void);

/* In a child, before its exec: undoes what ktr has blocked and ignored. */
void signals_reset(void);
