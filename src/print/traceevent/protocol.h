/* What client.c and its child say to each other. Numbers are varints, and strings end in NUL. */
#pragma once

#include "base/sandbox.h"
#include "print/traceevent/client.h"
#include "print/traceevent/plugins.h"

/* A request starts with one of these. */
enum text_request {
	/* A plugin's index. The reply is empty, or says why it cannot be loaded. */
	REQUEST_LOAD,
	/* 1 if there are calls, 1 if there are gaps, the system, the format. The reply is a use. */
	REQUEST_DEFINE,
	/* A use, id, CPU, time, counted record, and notes. The reply is a result, and the text. */
	REQUEST_PRINT,
};

/* Names that a plugin may look up. They come with each event, since they change with time. */
enum text_note {
	NOTE_TASK,   /* pid, name */
	NOTE_SYMBOL, /* an address, the symbol's start, name and module */
};

/* The child's side. Its parent sets the first two. */
struct text_server {
	const struct meta *meta;
	struct plugin_files files;
	struct served_text *served;
};

void text_server_prepare(void *server);
void text_server_serve(void *server, const struct sandbox_request *request, struct buffer *reply);
