/* Chooses how to see a user function return, without ever endangering a process that runs it. */
#pragma once

#include "capture/probes/site.h"
#include "symbols/user/function_body.h"

enum exit_method {
	EXITS_NONE,
	EXITS_BY_INSTRUCTION, /* probes on the body's returns and tail calls */
	EXITS_BY_URETPROBE,
};

struct exit_choice {
	enum exit_method method;
	const char *remark; /* what is given up, and why; or NULL */
};

/* Start one with its first two members. It remembers what it learned of the whole binary. */
struct exit_chooser {
	struct code *code;
	bool survives_seccomp; /* a uretprobe, on this kernel */
	enum answer is_plain_program;
};

struct exit_choice choose_exits(struct exit_chooser *chooser, uint64_t function,
				const struct function_body *body);
