/* Sleeps and burns time under call stacks that are known by construction. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../nap.h"
#include "../spin.h"

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
/* Work after a call keeps it from becoming a jump. */
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

KEPT static void inner(void)
{
	SLEEP_US(50000);
	AFTER_CALL();
}

KEPT static void outer(void)
{
	inner();
	AFTER_CALL();
}

/* Each level takes a kilobyte of stack. */
KEPT static void descend(int levels)
{
	volatile char ballast[1024];

	ballast[0] = 0;
	if (levels > 1)
		descend(levels - 1);
	else
		inner();
	ballast[1] = ballast[0];
}

KEPT static void on_signal(int number)
{
	inner();
	AFTER_CALL();
}

KEPT static void interrupted(void)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
	raise(SIGUSR1);
	AFTER_CALL();
}

KEPT static void in_child(void)
{
	inner();
	_exit(0);
}

KEPT static void forks(void)
{
	if (!fork())
		in_child();
	wait(NULL);
}

/* The second library tends to land where the first was. */
KEPT static void load(const char *path, const char *function)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*entry)(void) = library ? (void (*)(void))dlsym(library, function) : NULL;

	if (!entry)
		abort();
	entry();
	dlclose(library);
}

KEPT static void run_generated(void)
{
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	memcpy(memory, code, sizeof(code));
	mprotect(memory, 4096, PROT_READ | PROT_EXEC);
	((void (*)(void (*)(void)))memory)(inner);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	fprintf(map, "%lx %zx JS:*generated script.js:1\n", (unsigned long)memory, sizeof(code));
	fclose(map);
}

KEPT static void read_clock(void)
{
	struct timespec now;

	FOR_MS (500)
		for (int i = 0; i < 1000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

KEPT static void touch_pages(void)
{
	for (int round = 0; round < 20; round++) {
		char *memory = mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		for (int at = 0; at < 1 << 20; at += 4096)
			memory[at] = 1;
		munmap(memory, 1 << 20);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *mode = argv[i];

		if (!strcmp(mode, "nap"))
			outer();
		else if (!strcmp(mode, "deep"))
			descend(30);
		else if (!strcmp(mode, "signal"))
			interrupted();
		else if (!strcmp(mode, "fork"))
			forks();
		else if (!strcmp(mode, "dlopen"))
			load("./libfirst.so", "first_nap"), load("./libsecond.so", "second_nap");
		else if (!strcmp(mode, "jit"))
			run_generated();
		else if (!strcmp(mode, "clock"))
			read_clock();
		else if (!strcmp(mode, "faults"))
			touch_pages();
		else if (!strcmp(mode, "forever"))
			for (;;)
				outer();
		else if (!strcmp(mode, "exec"))
			_exit(execv(argv[i + 1], argv + i + 1));
		else
			abort();
	}
	return 0;
}
