/* jit SECONDS [MODE]: runs old_code for 100 ms, sleeps, and runs new_code there for 900 ms. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../spin.h"

static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};

static void run(const char *path, const char *mode, void *code, const char *name, int ms)
{
	FILE *map = fopen(path, mode);

	fprintf(map, "%lx %zx %s\n", (long)code, sizeof(count_down), name);
	fclose(map);
	FOR_MS (ms)
		((void (*)(long))code)(1000000);
}

int main(int count, char **words)
{
	void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	char path[40];

	sprintf(path, "/tmp/perf-%d.map", getpid());
	puts(path);
	memcpy(code, count_down, sizeof(count_down));
	run(path, "w", code, "old_code", 100);
	sleep(atoi(words[1]));
	run(path, count > 2 ? words[2] : "a", code, "new_code", 900);
}
