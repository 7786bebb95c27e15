// Each function allocates a known amount in one way, and leaves a known part of it.
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE extern "C" __attribute__((noipa)) void
#define PAGE 4096

static void *volatile sink;
static volatile size_t too_much = (size_t)1 << 62;

static void *keep(void *block)
{
	return sink = block;
}

static char *map(size_t pages, int protection)
{
	return (char *)mmap(NULL, pages * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE leak_some(void)
{
	for (int i = 0; i < 20; i++)
		if (void *block = keep(malloc(100)); i % 4)
			free(block);
}

SITE free_all(void)
{
	for (int i = 0; i < 10; i++)
		free(keep(malloc(300)));
}

SITE by_calloc(void)
{
	keep(calloc(7, 30));
	free(keep(calloc(2, 1000)));
}

SITE by_realloc(void)
{
	sink = NULL;
	for (size_t size = 10; size <= 1000000; size *= 10)
		keep(realloc(sink, size));
	if (realloc(sink, too_much))
		abort();
}

SITE aligned(void)
{
	void *block;

	keep(aligned_alloc(64, 128));
	free(keep(memalign(256, 500)));
	if (posix_memalign(&block, 1024, 2000))
		abort();
	free(keep(block));
	if (posix_memalign(&block, 16, 40))
		abort();
	keep(block);
}

SITE large(void)
{
	keep(malloc(64 << 20));
	keep(NULL);
}

SITE by_new(void)
{
	struct alignas(128) Wide {
		char bytes[256];
	};

	try {
		keep(new char[too_much]);
	} catch (const std::bad_alloc &) {
	}
	keep(new long);
	delete[](char *) keep(new char[50]);
	keep(new (std::nothrow) char[60]);
	delete (Wide *)keep(new Wide);
}

SITE by_mmap(void)
{
	char *pages = (char *)mmap(NULL, 10 * PAGE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	munmap(pages + 2 * PAGE, 3 * PAGE);
	keep(NULL);
}

SITE touch(char *pages, int count)
{
	for (int i = 0; i < count; i++)
		pages[i * PAGE] = 1;
}

SITE in_thread(void)
{
	keep(malloc(777));
}

SITE in_child(void)
{
	keep(malloc(555));
}

int main(int count, char **)
{
	pthread_t thread;

	if (count > 1) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	leak_some();
	free_all();
	by_calloc();
	by_realloc();
	aligned();
	large();
	by_new();
	by_mmap();

	char *pages = map(400, PROT_READ | PROT_WRITE);

	madvise(pages, 400 * PAGE, MADV_NOHUGEPAGE);
	touch(pages, 400);
	pthread_create(
		&thread, NULL, [](void *) -> void * { return in_thread(), nullptr; }, NULL);
	pthread_join(thread, NULL);
	free(sink);
	if (!fork()) {
		in_child();
		_exit(0);
	}
	wait(NULL);
}
