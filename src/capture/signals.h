/* The signals that end a recording. They are blocked, and read from a signalfd. */
#pragma once

#include <signal.h>

#include "base/error.h"

/* For the calling thread and those that it starts later. Call it before starting any. */
void signals_block(void);
/* Forgets those that are pending, and lets later ones end ktr again. */
void signals_unblock(void);
/* Blocks them too. The descriptor does not block, and also reports SIGCHLD. */
int signals_open(struct error *err);

struct stop_signal {
	int number;         /* 0 for none */
	bool from_terminal; /* so the command got it too */
};

/* Takes all that are pending. */
struct stop_signal signals_take(int fd);
/* SIGUSR2 asks a flight recorder to save. It is blocked for good, as by signals_block(). */
void signals_block_save_requests(void);
/* Whether one has come since the last call. */
bool signals_take_save_request(void);

/* In a child, before its exec: undoes what ktr has blocked and ignored. */
void signals_reset(void);
