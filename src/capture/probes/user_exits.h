/* Chooses how to see a user function return, without ever endangering a process that runs it. */
#pragma once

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

enum answer {
	NOT_ASKED,
	ANSWER_NO,
	ANSWER_YES,
};

/* Start one as {.code = code}. It remembers what it learned of the whole binary. */
struct exit_chooser {
	struct code *code;
	enum answer is_plain_program, survives_seccomp;
};

struct exit_choice choose_exits(struct exit_chooser *chooser, uint64_t function,
				const struct function_body *body);
