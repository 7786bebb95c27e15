/* The pages that have been opened, and what keys do to them. It knows nothing of the terminal. */
#pragma once

#include "cli/browse/page.h"
#include "cli/tui/prompt.h"
#include "engine/registry.h"

struct browser {
	/* Set by the caller, the rest being zero. */
	const struct input *input;
	struct source *source;
	unsigned width;

	ARRAY(struct page *) pages; /* the last one is in front */
	struct registry registry;
	struct prompt filter, command;
	struct error complaint; /* about the last key */
	bool has_more_notes;    /* than were last drawn */
	bool has_quit;
};

/* What the line at the cursor is about. Its texts last until the next key. */
struct subject {
	const struct section *view; /* that a line of the summary is of */
	const struct table *table;
	const struct table_row *row;
	const char *function, *weight;
	bool is_profiled; /* the row is one of a profile */
	bool is_call;     /* the function's calls are traced */
	const char *span, *span_name;
	bool has_start, has_pid, has_cpu;
	uint64_t start, duration;
	int32_t pid;
	uint32_t cpu;
};

/* Opens the first page, and takes its words over. */
int browser_start(struct browser *browser, struct words *words, struct error *err);
struct page *browser_page(const struct browser *browser);
void browser_press(struct browser *browser, int key);
/* What Enter stands for on this subject: a key of `leads`, ' ' to fold, or 'i'. 0 for nothing. */
int browser_enter_key(struct browser *browser, const struct subject *subject);
void browser_free(struct browser *browser);

/* draw.c */
void browser_draw(struct browser *browser, struct canvas *canvas);

/* subject.c */
struct subject subject_at_cursor(const struct browser *browser);

/* leads.c */
struct lead {
	int key;
	const char *word; /* for the line of keys */
	const char *lack; /* the complaint where it leads nowhere */
	bool (*applies)(const struct subject *subject);
	void (*follow)(const struct browser *browser, const struct subject *subject,
		       struct words *words, struct landing *landing);
};

/* Ends with a zeroed one. */
extern const struct lead leads[];

/* Adds the selection that the user last chose. */
void add_typed_selection(const struct browser *browser, struct words *words);
/* Starts a command on this trace, with that. */
void begin_view(const struct browser *browser, const char *command, struct words *words);
/* "--NAME", or "--run NAME" for a plugin that was loaded. `value` may be NULL. */
void add_view_flag(struct words *words, const char *name, const char *value);

/* asides.c: each fills an empty page. */
void aside_help(struct page *page);
void aside_notes(struct page *page, const struct page *of, unsigned width);
void aside_details(struct page *page, const struct subject *subject, bool is_ticks, unsigned width);
void aside_menu(struct page *page, const struct browser *browser);
/* The command of the menu's row at the cursor. False if the user has yet to finish it. */
bool menu_command(const struct browser *browser, struct buffer *out);
