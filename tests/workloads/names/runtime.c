/*
 * Sleeps under generated code. Without an argument it names none, but prints its pid and the line
 * for a perf map, and waits for input. With one, it writes a jitdump file, and replaces and moves
 * its code.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "../nap.h"

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char call_argument[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

static void nap(void)
{
	NAP();
}

static __attribute__((noinline)) void run(char *code)
{
	memcpy(code, call_argument, sizeof(call_argument));
	((void (*)(void (*)(void)))code)(nap);
}

static void dump_record(FILE *dump, uint32_t kind, const uint64_t *fields, size_t count,
			const char *name)
{
	size_t name_size = name ? strlen(name) + 1 : 0,
	       code_size = name ? sizeof(call_argument) : 0;
	uint32_t head[] = {kind, 24 + 8 * count + name_size + code_size};
	uint32_t ids[] = {getpid(), getpid()};
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	fwrite(head, 1, sizeof(head), dump);
	fwrite(&(uint64_t){now.tv_sec * 1000000000ULL + now.tv_nsec}, 1, 8, dump);
	fwrite(ids, 1, sizeof(ids), dump);
	fwrite(fields, 1, 8 * count, dump);
	fwrite(name, 1, name_size, dump);
	fwrite(call_argument, 1, code_size, dump);
}

static void run_with_dump(char *code)
{
	uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62, 0, getpid()};
	uint64_t at = (uintptr_t)code, size = sizeof(call_argument);
	char path[40];

	sprintf(path, "jit-%d.dump", getpid());

	/* As with Node.js, it stays empty until the buffer is flushed. */
	FILE *dump = fopen(path, "w+");

	fwrite(header, 1, sizeof(header), dump);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		return;
	dump_record(dump, 0, (uint64_t[]){at, at, size, 1}, 4, "first");
	run(code);
	dump_record(dump, 0, (uint64_t[]){at, at, size, 2}, 4, "second");
	run(code);
	dump_record(dump, 1, (uint64_t[]){at + 64, at, at + 64, size, 2}, 5, NULL);
	run(code + 64);
}

int main(int count, char **words)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (count > 1) {
		run_with_dump(code);
		return 0;
	}
	run(code);
	printf("%d %lx %zx named_late\n", getpid(), (long)code, sizeof(call_argument));
	fflush(stdout);
	getchar();
	return 0;
}
