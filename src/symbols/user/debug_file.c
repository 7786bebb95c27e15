/* Finds the separate debug file, and the one that dwz shares between several of them. */
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <string.h>

#include "base/io.h"
#include "base/sandbox.h"
#include "symbols/user/elf_private.h"
#include "symbols/user/root_path.h"

/* A sparse file costs its maker nothing, and could take hours to sum up. */
#define LARGEST_FOR_CRC (2LL << 30)

/* What proves that a candidate belongs to our file: the build id, or else the debuglink's CRC. */
struct identity {
	struct bytes build_id;
	uint32_t crc;
};

static uint32_t file_crc(int fd)
{
	uint32_t table[256], crc = ~0U;
	uint8_t chunk[16384];
	ssize_t size;

	for (uint32_t i = 0; i < COUNT_OF(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	for (uint64_t at = 0; (size = pread_all(fd, chunk, sizeof(chunk), at)) > 0; at += size)
		for (ssize_t i = 0; i < size; i++)
			crc = crc >> 8 ^ table[(crc ^ chunk[i]) & 0xff];
	return ~crc;
}

static bool is_identical(const struct elf_image *image, const struct identity *wanted)
{
	struct bytes id = elf_build_id(image->elf);

	if (!wanted->build_id.size)
		return lseek(image->fd, 0, SEEK_END) <= LARGEST_FOR_CRC &&
		       file_crc(image->fd) == wanted->crc;
	return id.size == wanted->build_id.size && !memcmp(id.data, wanted->build_id.data, id.size);
}

void elf_file_borrow_through(struct elf_file *file, struct sandbox_link *link)
{
	file->link = link;
}

static bool open_image(const struct elf_file *file, const char *root, const char *path,
		       struct elf_image *image)
{
	CLEANUP(buffer_free) struct buffer real = {0};

	if (!file->link)
		return elf_image_begin(image, open_under_root(root, path));
	if (!elf_image_begin(image, sandbox_borrow(file->link, root, path, &real)))
		return false;
	image->real_path = buffer_take(&real);
	return true;
}

/* A container often lacks the debug files that the machine around it has. */
static bool try_path(const struct elf_file *file, const char *path, const struct identity *wanted,
		     struct elf_image *image)
{
	const char *roots[] = {file->root, ""};

	for (size_t i = !*file->root; i < COUNT_OF(roots); i++) {
		if (open_image(file, roots[i], path, image) && is_identical(image, wanted))
			return true;
		elf_image_end(image);
	}
	return false;
}

static bool try_build_id(const struct elf_file *file, struct bytes id, struct elf_image *image)
{
	CLEANUP(buffer_free) struct buffer path = {0};

	buffer_add_text(&path, BUILD_ID_FOLDER "/");
	for (size_t i = 0; i < id.size; i++)
		buffer_printf(&path, "%s%02x", i == 1 ? "/" : "", (uint8_t)id.data[i]);
	buffer_add_text(&path, ".debug");
	return id.size && try_path(file, buffer_text(&path), &(struct identity){id}, image);
}

static void try_debuglink(struct elf_file *file)
{
	static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_FOLDER, ""}};
	struct identity wanted = {elf_file_build_id(file)};
	const char *name = dwelf_elf_gnu_debuglink(file->main.elf, &wanted.crc);
	AUTO(free) char *real = name && !*file->root ? realpath(file->path, NULL) : NULL;
	const char *path = real ? real : file->path, *slash = strrchr(path, '/');

	for (size_t i = 0; name && i < COUNT_OF(places); i++) {
		CLEANUP(buffer_free) struct buffer candidate = {0};

		buffer_printf(&candidate, "%s%.*s%s/%s", places[i][0],
			      slash ? (int)(slash - path) : 0, path, places[i][1], name);
		/* The link may have the file's own name, and so lead back to it. */
		if (strcmp(buffer_text(&candidate), path) != 0 &&
		    try_path(file, buffer_text(&candidate), &wanted, &file->debug))
			return;
	}
}

static bool has_dwarf(Elf *elf)
{
	return elf_find_section(elf, ".debug_info") || elf_find_section(elf, ".zdebug_info");
}

Elf *elf_file_debug_elf(struct elf_file *file)
{
	if (!file->sought_debug && !has_dwarf(file->main.elf) &&
	    !try_build_id(file, elf_file_build_id(file), &file->debug))
		try_debuglink(file);
	file->sought_debug = true;
	return file->debug.elf;
}

/* A relative name starts from the folder of the file that holds it, not of a link to that. */
static bool try_beside(struct elf_file *file, const struct elf_image *holder, const char *name,
		       const struct identity *wanted)
{
	CLEANUP(buffer_free) struct buffer path = {0};
	char own[PATH_MAX] = "";

	if (*name != '/' &&
	    readlink(TEXT("/proc/self/fd/%d", holder->fd), own, sizeof(own) - 1) < 0)
		snprintf(own, sizeof(own), "%s",
			 holder->real_path ? holder->real_path : file->path);
	buffer_printf(&path, "%.*s%s", (int)(basename(own) - own), own, name);
	return try_path(file, buffer_text(&path), wanted, &file->shared_debug);
}

static bool ends_with_zero(Elf *elf, const char *name)
{
	Elf_Data *data = elf_getdata(elf_find_section(elf, name), NULL);

	return !data || !data->d_buf || !data->d_size || !((char *)data->d_buf)[data->d_size - 1];
}

/* libdw trusts that a table's last string ends, and would read on past it. */
static Dwarf *open_dwarf(Elf *elf)
{
	static const char *const tables[] = {".debug_str", ".debug_line_str", ".zdebug_str",
					     ".zdebug_line_str"};
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	for (size_t i = 0; dwarf && i < COUNT_OF(tables); i++)
		if (!ends_with_zero(elf, tables[i]))
			dwarf_end(take(dwarf));
	return dwarf;
}

/* False if there is a shared part, and it is not to be had. */
static bool attach_shared_dwarf(struct elf_file *file, const struct elf_image *holder)
{
	const char *name;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &name, &id);

	if (size <= 0)
		return true;
	struct identity wanted = {{id, size}};

	if (try_build_id(file, wanted.build_id, &file->shared_debug) ||
	    try_beside(file, holder, name, &wanted))
		file->shared_dwarf = open_dwarf(file->shared_debug.elf);
	if (file->shared_dwarf)
		dwarf_setalt(file->dwarf, file->shared_dwarf);
	return file->shared_dwarf;
}

Dwarf *elf_file_dwarf(struct elf_file *file)
{
	if (file->sought_dwarf)
		return file->dwarf;
	file->sought_dwarf = true;

	const struct elf_image *holder = elf_file_debug_elf(file) ? &file->debug : &file->main;

	file->dwarf = open_dwarf(holder->elf);
	/* Left to itself, libdw would open whatever has the shared part's name, and believe it. */
	if (file->dwarf && !attach_shared_dwarf(file, holder))
		dwarf_end(take(file->dwarf));
	return file->dwarf;
}
