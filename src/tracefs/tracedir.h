/* A folder of tracefs: the top level, or one instance. File names are relative to it. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

struct tracedir {
	int fd;
	char name[256]; /* of the instance; "" for the top level */
	char path[320]; /* works in this process and its forks, even if tracefs is not mounted */
};

/* Where tracefs is not mounted, uses a mount that only this process sees. */
struct tracedir *tracedir_open_top(struct error *err);
/* One that exists. journal_add_instance() makes one. */
struct tracedir *tracedir_open_instance(const struct tracedir *top, const char *name,
					struct error *err);
void tracedir_close(struct tracedir *dir);
DEFINE_AUTO(struct tracedir *, tracedir_close)

bool tracedir_has(const struct tracedir *dir, const char *file);
/* Adds O_CLOEXEC. */
int tracedir_open_file(const struct tracedir *dir, const char *file, int flags, struct error *err);
/* Appends the whole file to `contents`. */
int tracedir_read(const struct tracedir *dir, const char *file, struct buffer *contents,
		  struct error *err);
/* The names in a folder, sorted. */
int tracedir_list(const struct tracedir *dir, const char *folder, struct strings *names,
		  struct error *err);

struct setting {
	char text[2560]; /* enough for a mask of 8192 CPUs */
};

/* The value of a file that holds one, as it would be written: "mono" of "local [mono] boot". */
int tracedir_read_setting(const struct tracedir *dir, const char *file, struct setting *setting,
			  struct error *err);
/* The number that the file starts with. */
int tracedir_read_number(const struct tracedir *dir, const char *file, uint64_t *number,
			 struct error *err);
/* The file's words, leaving out lines that start with '#'. */
int tracedir_read_words(const struct tracedir *dir, const char *file, struct strings *words,
			struct error *err);

/*
 * When the kernel refuses, `err->code` is its errno, and the message quotes its error_log.
 * Writing truncates, which empties a list such as kprobe_events: append to those.
 */
int tracedir_write(const struct tracedir *dir, const char *file, const char *text,
		   struct error *err);
int tracedir_append(const struct tracedir *dir, const char *file, const char *text,
		    struct error *err);

/* A mount that is attached nowhere, and goes when its last descriptor is closed. Sets errno. */
int mount_detached(const char *type);
/* Adds the next step, if `err->code` tells of a lack of rights. Returns -1. */
int tracedir_explain(struct error *err);
/* Whether lockdown is at "confidentiality", where the kernel refuses most tracing. */
bool kernel_is_locked_down(void);
