
#include "base/io.h"
#include "symbols/user/elf_private.h"
#include "symbols/user/root_path.h"

#define NOT_ELF "%s is not an ELF program or library"

bool elf_image_begin(struct elf_image *image, int fd)
{
	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	/* Not mapped: a file that is overwritten while we record would raise SIGBUS. */
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (!elf || elf_kind(elf) != ELF_K_ELF) {
		elf_end(elf);
		close(fd);
		return false;
	}
	*image = (struct elf_image){fd, elf};
	return true;
}

void elf_image_end(struct elf_image *image)
{
	if (image->elf) {
		elf_end(take(image->elf));
		close(image->fd);
		free(take(image->real_path));
	}
}

static struct bytes build_id_among(Elf_Data *notes)
{
	size_t name, id;
	GElf_Nhdr note;

	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &id));) {
		const char *bytes = notes->d_buf;

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
			return (struct bytes){bytes + id, note.n_descsz};
	}
	return bytes_of("");
}

/* libdw has a function for this, which brings three decompressors into a static build. */
struct bytes elf_build_id(Elf *elf)
{
	struct bytes id = bytes_of("");
	GElf_Shdr section;
	GElf_Phdr segment;

	for (Elf_Scn *at = NULL; !id.size && (at = elf_nextscn(elf, at));)
		if (gelf_getshdr(at, &section) && section.sh_type == SHT_NOTE)
			id = build_id_among(elf_getdata(at, NULL));
	for (int i = 0; !id.size && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			id = build_id_among(elf_getdata_rawchunk(
				elf, (int64_t)segment.p_offset, segment.p_filesz,
				segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
	return id;
}

static int read_headers(struct elf_file *file, struct error *err)
{
	size_t count;
	GElf_Phdr segment;

	if (!gelf_getehdr(file->main.elf, &file->header) || elf_getphdrnum(file->main.elf, &count))
		return fail(err, "%s is damaged: %s", file->path, elf_errmsg(-1));
	for (size_t i = 0; i < count && gelf_getphdr(file->main.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && !array_add(&file->segments, segment))
			return fail_memory(err);
	return 0;
}

struct elf_file *elf_file_adopt(int fd, const char *root, const char *path, struct error *err)
{
	AUTO(close) int owned = fd;
	AUTO(elf_file_close) struct elf_file *file = calloc(1, sizeof(*file));

	if (!file || !(file->root = strdup(root ? root : "")) || !(file->path = strdup(path))) {
		(void)fail_memory(err);
		return NULL;
	}
	if (!elf_image_begin(&file->main, take_fd(&owned))) {
		(void)fail(err, NOT_ELF, path);
		return NULL;
	}
	return read_headers(file, err) ? NULL : take(file);
}

int open_for_elf(const char *root, const char *path, struct error *err)
{
	int fd = open_under_root(root, path);

	if (fd >= 0)
		return fd;
	if (errno == EINVAL)
		return fail(err, "%s is not a regular file", path);
	return errno == ENODATA ? fail(err, NOT_ELF, path)
				: fail_errno(err, "cannot open %s", path);
}

struct elf_file *elf_file_open(const char *root, const char *path, struct error *err)
{
	int fd = open_for_elf(root, path, err);

	return fd < 0 ? NULL : elf_file_adopt(fd, root, path, err);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	map_each (slot, &file->functions)
		array_free((struct die_ranges *)slot->value);
	map_free_values(&file->functions);
	array_free(&file->units);
	array_free(&file->symbols);
	array_free(&file->unsized);
	array_free(&file->segments);
	intern_free(&file->names);
	dwarf_end(file->dwarf);
	dwarf_end(file->shared_dwarf);
	elf_image_end(&file->shared_debug);
	elf_image_end(&file->debug);
	elf_image_end(&file->main);
	free(file->root);
	free(file->path);
	free(file);
}

const char *elf_file_path(const struct elf_file *file)
{
	return file->path;
}

const GElf_Ehdr *elf_file_header(const struct elf_file *file)
{
	return &file->header;
}

Elf *elf_file_elf(const struct elf_file *file)
{
	return file->main.elf;
}

struct bytes elf_file_build_id(const struct elf_file *file)
{
	return elf_build_id(file->main.elf);
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
	size_t names;
	GElf_Shdr header;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *its = gelf_getshdr(section, &header)
					  ? elf_strptr(elf, names, header.sh_name)
					  : NULL;

		if (its && !strcmp(its, name))
			return section;
	}
	return NULL;
}

static const GElf_Phdr *segment_at(const struct elf_file *file, uint64_t address)
{
	array_each (segment, &file->segments)
		if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_at(file, address);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	array_each (segment, &file->segments) {
		if (offset >= segment->p_offset && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool elf_file_is_code(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = segment_at(file, address);

	return segment && segment->p_flags & PF_X;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size)
{
	const GElf_Phdr *segment = segment_at(file, address);

	if (!segment)
		return false;
	uint64_t inside = address - segment->p_vaddr;

	return size <= segment->p_filesz - inside &&
	       pread_all(file->main.fd, data, size, segment->p_offset + inside) == (ssize_t)size;
}
