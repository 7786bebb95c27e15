#include "symbols/running_kernel.h"

#include <elf.h>
#include <sys/mman.h>

#include "base/io.h"

void add_kernel_build_id(struct buffer *hex)
{
	CLEANUP(buffer_free) struct buffer notes = {0};
	Elf32_Nhdr note;

	read_file("/sys/kernel/notes", &notes);
	for (uint64_t at = 0; at + sizeof(note) <= notes.size;) {
		memcpy(&note, notes.data + at, sizeof(note));
		uint64_t name = at + sizeof(note), id = name + roundup(note.n_namesz, 4ULL);

		at = id + roundup(note.n_descsz, 4ULL);
		if (at > notes.size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
		    memcmp(notes.data + name, "GNU", 4) != 0)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			buffer_add_hex(hex, (uint8_t)notes.data[id + i], 2, '0');
		return;
	}
}

int open_own_vdso(void)
{
	CLEANUP(buffer_free) struct buffer maps = {0};
	CLEANUP(close_at) int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0 || read_file("/proc/self/maps", &maps))
		return -1;
	const char *name = strstr(buffer_text(&maps), " [vdso]\n");

	if (!name)
		return -1;
	const char *before = memrchr(maps.data, '\n', name - maps.data);
	char *dash;
	uintptr_t start = strtoull(before ? before + 1 : maps.data, &dash, 16);
	uintptr_t end = strtoull(dash + 1, NULL, 16);

	return write_all(fd, (const void *)start, end - start) ? -1 : take_fd(&fd);
}
