/*
 * Waits for memory and storage, each in one marked span. Needs root.
 * Usage: planted_memory fault|direct|dirty|journal FILE, or planted_memory compact|swap
 */
#include <sys/mman.h>

#include "planted.h"

#define PAGE 4096
#define SWAPPED_PAGES 768
#define DIRTY_PAGES 256

static char page[PAGE] __attribute__((aligned(PAGE)));

static TRACED void touch(volatile char *memory, int pages, int is_writing)
{
	for (int i = 0; i < pages; i++)
		if (is_writing)
			memory[i * PAGE] = 1;
		else
			(void)memory[i * PAGE];
}

static TRACED void store(int fd, int pages)
{
	for (int i = 0; i < pages; i++)
		require(write(fd, page, PAGE) == PAGE);
}

static void fault(const char *file)
{
	char *mapped = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, open(file, O_RDONLY), 0);

	require(mapped != MAP_FAILED && !madvise(mapped, PAGE, MADV_RANDOM));
	mark("B|0|request");
	touch(mapped, 1, 0);
}

/* In a cgroup that has room for less. */
static void swap(void)
{
	char *memory = mmap(NULL, SWAPPED_PAGES * PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED);
	madvise(memory, SWAPPED_PAGES * PAGE, MADV_NOHUGEPAGE);
	mark("B|0|request");
	touch(memory, SWAPPED_PAGES, 1);
	mark("E");
	require(!madvise(memory, SWAPPED_PAGES * PAGE, MADV_PAGEOUT));
	mark("B|0|again");
	touch(memory, SWAPPED_PAGES / 8, 0);
}

static void write_out(const char *file, int flags, int pages)
{
	int fd = open(file, O_WRONLY | O_CREAT | flags, 0600);

	memset(page, '1', PAGE);
	mark("B|0|request");
	store(fd, pages);
}

static void compact(void)
{
	int fd = open("/proc/sys/vm/compact_memory", O_WRONLY);

	mark("B|0|request");
	require(write(fd, "1", 1) == 1);
}

int main(int argc, char **argv)
{
	require(argc > 1);
	set_up();
	if (!strcmp(argv[1], "fault"))
		fault(argv[2]);
	else if (!strcmp(argv[1], "swap"))
		swap();
	else if (!strcmp(argv[1], "compact"))
		compact();
	else if (!strcmp(argv[1], "dirty"))
		write_out(argv[2], 0, DIRTY_PAGES);
	else
		write_out(argv[2], !strcmp(argv[1], "direct") ? O_DIRECT : O_SYNC, 4);
	mark("E");
	return 0;
}
