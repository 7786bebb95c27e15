#include "symbols/user/guarded_elf.h"

#include <elf.h>
#include <sys/stat.h>

#include "symbols/user/root_path.h"

#define NOT_ELF "%s is not an ELF program or library"

/* The last byte of a reply. */
enum outcome {
	ANSWERED,
	FAILED,
	MISUSED,
};

/* A request is the query's address, which is the same after a fork, and then the question. */
static int run_query(struct guarded_elf *elf, const struct sandbox_request *request,
		     struct buffer *reply, struct error *err)
{
	struct bytes bytes = request->bytes;
	elf_query *query;

	if (elf->parsed)
		close(request->fd);
	else if (!(elf->parsed = elf_file_adopt(request->fd, elf->root, elf->path, err)))
		return -1;
#if HAVE_ELF
	elf_file_borrow_through(elf->parsed, request->link);
#endif
	memcpy((void *)&query, bytes.data, sizeof(query));
	return query(elf->parsed,
		     (struct bytes){bytes.data + sizeof(query), bytes.size - sizeof(query) - 1},
		     reply, err);
}

static void serve(void *elf, const struct sandbox_request *request, struct buffer *reply)
{
	struct error err;

	if (!run_query(elf, request, reply, &err)) {
		buffer_add_char(reply, ANSWERED);
		return;
	}
	buffer_free(reply);
	buffer_printf(reply, "%s%c", err.message, err.is_usage ? MISUSED : FAILED);
}

int guarded_elf_ask(struct guarded_elf *elf, elf_query *query, struct bytes question,
		    struct buffer *answer, struct error *err)
{
	CLEANUP(buffer_free) struct buffer request = {0};

	buffer_add(&request, (const void *)&query, sizeof(query));
	buffer_add(&request, question.data, question.size);
	buffer_add_char(&request, '\0');
	if (request.failed)
		return fail_memory(err);
	if (sandbox_call(&elf->sandbox, buffer_bytes(&request), elf->fd, answer, err))
		return error_context(err, "cannot read %s", elf->path);
	int outcome = answer->size ? (uint8_t)answer->data[--answer->size] : FAILED;

	if (outcome == ANSWERED)
		return 0;
	error_set(err, outcome == MISUSED, 0, "%s", buffer_text(answer));
	return -1;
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
		elf->sandbox.job =
			(struct sandbox_job){"ktr-probes", serve, elf, lend_elf_file, true};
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
	sandbox_stop(&elf->sandbox);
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
