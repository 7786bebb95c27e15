#include "file/text/addresses.h"

#include "file/text/scan.h"

/* In the kernel's half, where no kernel has code. */
#define FIRST_ADDRESS 0xfff0000000000000ULL
#define SYMBOL_SIZE (1U << 20)
#define LONGEST_SYMBOL 512

struct place {
	struct bytes name, module;
	uint64_t offset;
};

static struct bytes scan_name(struct bytes *text)
{
	size_t size = 0;

	while (size < text->size &&
	       (is_word_char(text->data[size]) || is_one_of(text->data[size], ".$")))
		size++;
	return scan_take(text, size);
}

static bool parse_place(struct bytes text, struct place *place)
{
	uint64_t unused;

	*place = (struct place){.name = scan_name(&text), .module = {"", 0}};
	if (scan_literal(&text, "+") && !scan_hex(&text, &place->offset))
		return false;
	if (scan_literal(&text, "/") && !scan_hex(&text, &unused))
		return false;
	if (scan_literal(&text, " [") && !scan_past(&text, "]", &place->module))
		return false;
	if ((scan_literal(&text, " <") || scan_literal(&text, " (")) &&
	    !(scan_hex(&text, &unused) && (scan_literal(&text, ">") || scan_literal(&text, ")"))))
		return false;
	return !text.size && place->name.size &&
	       place->name.size + place->module.size < LONGEST_SYMBOL;
}

static uint64_t start_of(struct addresses *addresses, const struct place *place)
{
	char both[LONGEST_SYMBOL + 2] = "", *module = both + place->name.size + 1;

	memcpy(both, place->name.data, place->name.size);
	memcpy(module, place->module.data, place->module.size);
	const char *key = intern(&addresses->names,
				 (struct bytes){both, place->name.size + 1 + place->module.size});
	uint64_t *start =
		key ? map_obtain(&addresses->by_name, (uintptr_t)key, sizeof(*start)) : NULL;

	if (start && !*start) {
		*start = FIRST_ADDRESS + (uint64_t)addresses->by_name.count * SYMBOL_SIZE;
		addresses->failed |=
			!symtab_add(addresses->table, &(struct symbol){.start = *start,
								       .size = SYMBOL_SIZE,
								       .name = both,
								       .module = module,
								       .is_code = true});
	}
	addresses->failed |= !start;
	return start ? *start : 0;
}

bool address_of(struct addresses *addresses, struct bytes text, uint64_t *address)
{
	struct place place;

	if (!parse_place(text, &place))
		return false;
	struct bytes digits = place.name;

	if (is_digit(*digits.data) || digits.size == 16)
		if (scan_hex(&digits, address) && !digits.size)
			return true;
	if (is_digit(*place.name.data))
		return false;
	*address = start_of(addresses, &place) + (place.offset < SYMBOL_SIZE ? place.offset : 0);
	return true;
}

bool address_is_bare_name(uint64_t address)
{
	return address >> 48 == FIRST_ADDRESS >> 48 && address % SYMBOL_SIZE == 0;
}

void addresses_free(struct addresses *addresses)
{
	map_free_values(&addresses->by_name);
	intern_free(&addresses->names);
}
