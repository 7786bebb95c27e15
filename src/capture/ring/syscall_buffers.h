/*
 * From Linux 6.19, a system call's event holds a copy of what its arguments point to. The kernel
 * has one switch for all of that, so what is not a path or a name is erased as it is read.
 * So is what follows a socket's address, of which a kprobe copies a fixed size from the kernel's
 * stack.
 */
#pragma once

#include "file/meta.h"

/* A property: present if buffers were asked for. */
#define META_SYSCALL_BUFFERS "syscall_buffers"
/* How much of each copy an instance keeps. The kernel lowers a size to its own limit. */
#define SYSCALL_COPY_SIZE "syscall_user_buf_size"

/* Whether the event holds a copy that is to be kept. */
bool syscall_copy_is_wanted(const struct format *format, bool keeps_buffers);

struct eraser;

/* Keeps nothing of `meta`. NULL when out of memory. */
struct eraser *eraser_new(const struct meta *meta);
void eraser_free(struct eraser *eraser);
/* The batch must own its records. From any thread. */
void eraser_apply(const struct eraser *eraser, struct batch *batch);
