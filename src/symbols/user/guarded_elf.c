#include "symbols/user/guarded_elf.h"

#include <elf.h>
#include <sys/stat.h>

#include "symbols/user/root_path.h"

#define NOT_ELF "%s is not an ELF program or library"

int guarded_elf_ask(struct guarded_elf *elf, elf_query *query, struct bytes question,
		    struct buffer *answer, struct error *err)
{
	const struct parsed_file file = {1, elf->fd, elf->root, elf->path};

	return parser_query(&elf->parser, &file, query, question, answer, err);
}

/* The start of the header is laid out alike for 32 and 64 bits. */
static bool read_machine(int fd, unsigned *machine)
{
	char start[offsetof(Elf32_Ehdr, e_version)];

	if (pread(fd, start, sizeof(start), 0) != (ssize_t)sizeof(start) ||
	    memcmp(start, ELFMAG, SELFMAG) != 0)
		return false;
	*machine = load_uint(start + offsetof(Elf32_Ehdr, e_machine), 2,
			     start[EI_DATA] == ELFDATA2MSB);
	return true;
}

struct guarded_elf *guarded_elf_adopt(int fd, const char *root, const char *path, struct error *err)
{
	AUTO(close) int owned = fd;
	AUTO(guarded_elf_close) struct guarded_elf *elf = calloc(1, sizeof(*elf));

	if (elf) {
		elf->fd = take_fd(&owned);
		/* libdw opens split DWARF by its name. */
		elf->parser.sandbox.job = (struct sandbox_job){"ktr-probes", .lend = lend_elf_file,
							       .opens_files = true};
	}
	if (!elf || !(elf->root = strdup(root ? root : "")) || !(elf->path = strdup(path))) {
		(void)fail_memory(err);
		return NULL;
	}
	if (read_machine(elf->fd, &elf->machine))
		return take(elf);
	(void)fail(err, NOT_ELF, path);
	return NULL;
}

struct guarded_elf *guarded_elf_open(const char *root, const char *path, struct error *err)
{
	int fd = open_for_elf(root, path, err);

	return fd < 0 ? NULL : guarded_elf_adopt(fd, root, path, err);
}

void guarded_elf_rest(struct guarded_elf *elf)
{
	parser_close(&elf->parser);
}

bool guarded_elf_is_same(const struct guarded_elf *a, const struct guarded_elf *b)
{
	struct stat first, second;

	return !fstat(a->fd, &first) && !fstat(b->fd, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

void guarded_elf_close(struct guarded_elf *elf)
{
	if (!elf)
		return;
	guarded_elf_rest(elf);
	close(elf->fd);
	free(elf->root);
	free(elf->path);
	free(elf);
}
