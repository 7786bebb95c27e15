#include "capture/perf/symbolizer.h"

#include <fcntl.h>

#include "symbols/user/demangle.h"
#include "symbols/user/elf_file.h"

bool symbolizer_collect(struct symbolizer *symbolizer, struct objects *objects)
{
	symbolizer->waiting.count = 0;
	map_each (slot, &objects->by_id) {
		struct object *object = slot->value;

		array_each (address, &object->fresh)
			if (!array_add(&object->unnamed, *address))
				return false;
		object->fresh.count = 0;
		if (object->jit && object->unnamed.count &&
		    !jit_map_hand_over(object->jit, objects->now))
			return false;
		if (object->unnamed.count && !array_add(&symbolizer->waiting, object))
			return false;
	}
	objects->round++;
	return true;
}

#if HAVE_ELF
static bool store(struct object *object, const struct symbol *symbol, struct meta *news)
{
	struct object_note *note = meta_object(news, object->id);

	return note && symtab_add(&note->symbols, symbol) &&
	       map_put(&object->named, symbol->start, object);
}

static bool store_elf_symbol(struct object *object, const struct elf_symbol *found,
			     struct meta *news)
{
	if (map_get(&object->named, found->address))
		return true;
	AUTO(free) char *name = demangle_short(found->name);
	struct symbol symbol = {.start = found->address,
				.size = MAX(found->size, 1),
				.name = name,
				.is_code = found->kind != ELF_SYMBOL_DATA};

	if (symbol.is_code)
		elf_file_declaration(object->symbols, found->address, &symbol.file, &symbol.line);
	return name && store(object, &symbol, news);
}

static bool store_variables(struct object *object, struct meta *news)
{
	struct elf_symbols all = elf_file_symbols(object->symbols);
	uint64_t first = image_layout(object->image)->variables;

	for (const struct elf_symbol *symbol = all.items; symbol && symbol < all.items + all.count;
	     symbol++)
		if (symbol->kind == ELF_SYMBOL_DATA && symbol->address >= first &&
		    symbol->size >= sizeof(uint32_t) && !store_elf_symbol(object, symbol, news))
			return false;
	return true;
}

static bool open_symbols(const struct symbolizer *symbolizer, struct object *object,
			 struct meta *news)
{
	int fd = fcntl(object->fd, F_DUPFD_CLOEXEC, 0);
	struct error ignored; /* its addresses then show as numbers */

	object->tried_symbols = true;
	if (fd >= 0)
		object->symbols = elf_file_adopt(fd, NULL, object->path, &ignored);
	if (!object->symbols)
		return true;
	elf_file_shun_split_dwarf(object->symbols);
	return !symbolizer->wants_variables || store_variables(object, news);
}

static bool name_file_code(const struct symbolizer *symbolizer, struct object *object,
			   struct meta *news)
{
	if (!object_is_intact(object))
		return true;
	if (!object->tried_symbols && !open_symbols(symbolizer, object, news))
		return false;
	if (!object->symbols)
		return true;
	array_each (address, &object->unnamed) {
		const struct elf_symbol *symbol = elf_file_name_at(object->symbols, *address);

		if (symbol && !store_elf_symbol(object, symbol, news))
			return false;
	}
	return true;
}
#else
static bool name_file_code(const struct symbolizer *symbolizer, struct object *object,
			   struct meta *news)
{
	return true;
}
#endif

/* Some runtimes write their map late, or only as they exit, so the unnamed are tried again. */
static bool name_jit_code(struct object *object, struct meta *news)
{
	struct symbol_history *code = &object->jit->code;
	struct object_note *note = meta_object(news, object->id);
	struct addresses *seen = &object->unnamed;
	size_t left = 0;

	if (!note || !jit_map_refresh(object->jit) ||
	    !symbol_history_store(code, seen, &note->symbols))
		return false;
	array_each (address, seen)
		if (!(left && seen->items[left - 1] == *address) &&
		    !symbol_history_find(code, *address))
			seen->items[left++] = *address;
	seen->count = left;
	return true;
}

bool symbolizer_run(struct symbolizer *symbolizer, struct meta *news)
{
	array_each (waiting, &symbolizer->waiting) {
		struct object *object = *waiting;

		if (!(object->jit ? name_jit_code(object, news)
				  : name_file_code(symbolizer, object, news)))
			return false;
		if (!object->jit)
			object->unnamed.count = 0;
	}
	return true;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	array_free(&symbolizer->waiting);
}
