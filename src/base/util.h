/* Small macros, and variables that release what they hold when they go out of scope. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
/* For a function that is to be compiled anew for each constant argument. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* For a struct held by value: CLEANUP(buffer_free) struct buffer text = {0}; */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* For a pointer whose destructor takes NULL: AUTO(source_close) struct source *source = ...; */
#define AUTO(destructor) CLEANUP(destructor##_at)
#define DEFINE_AUTO(type, destructor)                           \
	static inline void destructor##_at(typeof(type) *where) \
	{                                                       \
		destructor(*where);                             \
	}

static inline void free_at(void *where)
{
	free(*(void **)where);
}

static inline void close_at(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}

/* Hands a pointer on, so that its AUTO no longer releases it. */
#define take(pointer)                              \
	({                                         \
		typeof(pointer) taken = (pointer); \
		(pointer) = NULL;                  \
		taken;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* For qsort: negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
