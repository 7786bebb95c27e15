#include "capture/names/kcore.h"

#include <elf.h>
#include <fcntl.h>

#include "base/util.h"
#include "tracefs/tracedir.h"

static bool read_at(int fd, void *data, size_t size, uint64_t offset)
{
	return pread(fd, data, size, (off_t)offset) == (ssize_t)size;
}

bool kcore_read_word(uint64_t address, int64_t *word)
{
	/* A kernel that is locked down would log the attempt. */
	AUTO(close)
	int fd = kernel_is_locked_down() ? -1 : open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;
	Elf64_Phdr part;

	if (!read_at(fd, &header, sizeof(header), 0) || header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	for (size_t i = 0; i < header.e_phnum; i++)
		if (read_at(fd, &part, sizeof(part), header.e_phoff + i * sizeof(part)) &&
		    part.p_type == PT_LOAD && address - part.p_vaddr < part.p_filesz)
			return read_at(fd, word, sizeof(*word),
				       part.p_offset + address - part.p_vaddr);
	return false;
}
