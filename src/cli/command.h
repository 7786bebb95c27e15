/* Commands and their options are tables, from which parsing and help are both made. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "base/error.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_PARTIAL = 3,
	EXIT_REGRESSED = 4,
};

struct ktr_plugin;
struct relay;

struct flag {
	char letter;       /* 0 if none */
	const char *name;  /* without the dashes; NULL if none */
	const char *value; /* "FILE" if it takes one, "[=HZ]" if it may, else NULL */
	const char *help;  /* one line; NULL hides the flag from help */
	/* `target` is the group's struct plus `offset`. `value` is NULL if none was given. */
	int (*apply)(void *target, const char *value, struct error *err);
	size_t offset;
	const void *detail; /* if set, `apply` gets it in place of an absent value */
	/*
	 * If set, this stands for a flag --NAME of each analysis for which it returns true, having
	 * set `value` and `help`. `apply` gets "NAME" or "NAME=VALUE".
	 */
	bool (*of_analysis)(const struct ktr_plugin *plugin, struct flag *flag);
};

/* Start one as {table}. */
struct flag_walk {
	const struct flag *next;
	size_t analysis;
	struct flag flag;
};

/* Each flag of a table in turn, with those of the built-in analyses; NULL past the last. */
const struct flag *flag_next(struct flag_walk *walk);

/* Ready-made ways to apply a flag, with the type of their target. */
int set_true(void *target, const char *value, struct error *err);     /* bool */
int set_text(void *target, const char *value, struct error *err);     /* const char * */
int set_count(void *target, const char *value, struct error *err);    /* uint64_t, above 0 */
int set_duration(void *target, const char *value, struct error *err); /* uint64_t, in ns */
int add_text(void *target, const char *value, struct error *err);     /* struct strings */
int add_pids(void *target, const char *value, struct error *err);     /* struct ids */
int add_cpus(void *target, const char *value, struct error *err);     /* struct ids */
int ignore_flag(void *target, const char *value, struct error *err);

/* Flags that fill one struct, which lies at `offset` in the command's settings. */
struct flag_group {
	const char *title;
	const struct flag *flags; /* ends with a zeroed one */
	size_t offset;
};

struct arguments {
	char **words; /* those that are no options; ends with NULL */
	int count;
	int after_dashes;    /* the index of the first word after "--", or -1 */
	char **whole;        /* the program's own argv */
	struct relay *relay; /* set if ktr browse runs the command, and takes its results */
};

struct command {
	const char *name;
	const char *summary;             /* one line, for the list of commands */
	const char *usage;               /* what follows "ktr NAME" */
	const char *description;         /* wrapped at 80 columns */
	const char *examples;            /* lines of a command, a tab, and what it does */
	const struct flag_group *groups; /* ends with a zeroed one; may be NULL */
	bool first_word_ends_options;    /* the rest is a COMMAND to run */
	bool has_subject;                /* then one word comes before that first one */
	size_t settings_size;            /* they start zeroed */
	/* Returns the exit status, or -1 for an error. */
	int (*run)(void *settings, const struct arguments *arguments, struct error *err);
	void (*free_settings)(void *settings); /* what they hold; may be NULL */
};

extern const struct command diff_command, export_command, info_command, report_command;
extern const struct command browse_command, sql_command, whatif_command, why_command;
extern const struct command kprobe_command, stream_command, uprobe_command;
extern const struct command hist_command, stat_command, top_command;

/* Both end with NULL. */
extern const struct command *const kernel_commands[];
extern const struct command *const file_commands[];

/* Those of both lists in turn; NULL past the last. */
const struct command *command_at(size_t index);
/* NULL if there is none. */
const struct command *command_named(const char *name);
/* By "-x" or "--name"; zeroed if there is none. Its offset is that in the command's settings. */
struct flag command_flag(const struct command *command, const char *spelling);
bool flag_needs_value(struct flag flag);
/* For a word that begins with a dash: whether the word after it is its value. */
bool flag_takes_next_word(const struct command *command, const char *word);

/* Runs a whole command line, errors printed. Returns the exit status. `relay` may be NULL. */
int run_command_line(int argc, char **argv, struct relay *relay);

/* Applies the options in `argv` and gathers the other words. Returns 0, 1 for --help, or -1. */
int parse_options(const struct command *command, void *settings, char **argv,
		  struct arguments *arguments, struct error *err);

extern const char overview_examples[];

void print_help(FILE *to, const struct command *command);
void print_overview(FILE *to);
void print_version(FILE *to);
