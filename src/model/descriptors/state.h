/* What the files of this folder share. */
#pragma once

#include "model/descriptors/addresses.h"
#include "model/descriptors/descriptors.h"
#include "model/descriptors/paths.h"
#include "model/recorded.h"
#include "model/spans.h"

/* The working directory, in a table of its own, since it is shared apart from the others. */
#define WORKING_DIRECTORY (-100)
#define SOCKET_FILE "[socket]"

enum direction {
	INWARD,
	OUTWARD,
	DIRECTIONS,
};

enum file_type {
	FILE_NAMED,
	FILE_SOCKET,
	FILE_AWAITED, /* unknown so far: a snapshot may yet tell */
};

/* What one open made, which any number of descriptors may stand for. */
struct open_file {
	uint32_t users;
	enum file_type type;
	struct path path;
	const char *key; /* its path, or an alias of what that proves to be */
	/* Of a socket. */
	struct connection *connection;
	const char *address;
	uint64_t accepted_at;
};

struct descriptor {
	struct open_file *file; /* NULL if it is closed, or unknown */
	uint64_t known_at;      /* a hole since then voids it */
	uint64_t changed_at;    /* by a call; 0 if by none */
	bool closes_on_exec;
};

struct descriptor_table {
	uint32_t users;
	struct map *descriptors;
	uint64_t voided_at; /* what was known before then is not */
	uint64_t swept_at;  /* by an exec or close_range, which also close those that are unknown */
	uint64_t listed_at; /* when the last whole snapshot began; 0 if there was none */
	bool is_unseen;     /* no call has shown since an exec, as with a 32-bit program */
	struct descriptor_table *next_spare;
};

enum {
	TABLE_OF_FILES,
	TABLE_OF_DIRECTORY,
	TABLES,
};

/* For those of its threads whose birth the trace lacks. */
struct file_process {
	uint32_t users;
	int32_t tgid;
	struct descriptor_table *tables[TABLES];
};

#define CALL_ARGUMENTS 4

struct file_call {
	const struct call_kind *kind; /* NULL outside one */
	struct opening opening;
	uint64_t arguments[CALL_ARGUMENTS];
	struct open_file *files[DIRECTIONS]; /* the one of a call on one descriptor is in both */
	const char *names[DIRECTIONS];       /* paths, as they were given; a rename has two */
	const char *address;
	uint8_t probed_names;
	bool has_followed_link;
	bool is_counted[DIRECTIONS]; /* its bytes have had an event of their own */
	struct connection *accepted;
};

struct file_thread {
	struct file_process *process; /* NULL if that is unknown; it then has no tables */
	struct descriptor_table *tables[TABLES];
	struct file_call call;
	bool is_followed, has_called, was_blocked;
	int32_t blocked_on; /* the descriptor of a call that began before the recording */
	uint64_t blocked_since;
};

struct descriptors {
	struct model *model;
	const char *unknown;
	struct map *processes;
	/* By descriptor: when a thread of an unknown process last changed it. */
	struct map *doubts;
	uint64_t all_in_doubt_at;
	struct descriptor_table *spare_tables;
	struct connections *connections;
	bool has_snapshots, sees_links, keeps_subjects;
	const char *subject;
	struct ktr_descriptor_gaps gaps;
};

/* Rows that have `key` are to be merged into those of `same`. */
void descriptors_alias(struct descriptors *descriptors, const void *key, const void *same);

/* tables.c */

void tables_start(struct descriptors *descriptors);
struct file_thread *file_thread_of(struct descriptors *descriptors, struct ktr_task *task);
void file_thread_release(struct descriptors *descriptors, struct file_thread *thread);
/* These two return a file that the caller is to release. */
struct open_file *file_new(struct descriptors *descriptors, enum file_type type, struct path path);
struct open_file *file_hold(struct open_file *file);
void file_release(struct descriptors *descriptors, struct open_file *file);
/* NULL unless it is known to be open. */
struct descriptor *descriptor_find(struct descriptors *descriptors, struct file_thread *thread,
				   int32_t fd);
/* Its file, which may be one that is awaited, or NULL. */
struct open_file *descriptor_use(struct descriptors *descriptors, struct file_thread *thread,
				 int32_t fd);
/* `file` is NULL if it is now closed, or unknown. */
void descriptor_set(struct descriptors *descriptors, struct file_thread *thread, int32_t fd,
		    struct open_file *file, bool closes_on_exec);
/* For a snapshot that began at `since`: its place, unless something has changed it meanwhile. */
struct descriptor *descriptor_to_restate(struct descriptors *descriptors,
					 struct file_thread *thread, int32_t fd, uint64_t since);
void descriptors_close_range(struct descriptors *descriptors, struct file_thread *thread,
			     uint32_t first, uint32_t last, bool only_on_exec);
void table_unshare(struct descriptors *descriptors, struct file_thread *thread, int table);

/* calls.c and snapshots.c */

void file_calls_start(struct descriptors *descriptors);
/* The socket that the thread is in a call on, or NULL. */
struct open_file *socket_under_way(struct descriptors *descriptors, struct file_thread *thread,
				   enum direction direction);
void snapshots_start(struct descriptors *descriptors);
