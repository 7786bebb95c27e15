/* Names that change with time, from the recorder through the file to a lookup. */
#include <stdio.h>

#include "symbols/history.h"

#include "../harness.h"
#include "file/meta_codec.h"
#include "symbols/kallsyms.h"

#define ADDRESSES 64
#define ROUNDS 200
#define STEPS 5

struct sighting {
	uint64_t address, ts;
	char name[16];
};

static void replace_some(struct symbol_history *history, char names[][16], uint64_t ts,
			 uint64_t *seed)
{
	uint64_t start = next_random(seed) % ADDRESSES, size = 1 + next_random(seed) % 12;
	const struct symbol *old;
	char name[16] = "";

	if (next_random(seed) % 4)
		snprintf(name, sizeof(name), "f%u", (unsigned)(next_random(seed) % 1000));
	/* What is left of code whose start has been overwritten never runs again. */
	for (uint64_t at = start; at < ADDRESSES + 12; at++)
		if (at < start + size)
			memcpy(names[at], name, sizeof(name));
		else if ((old = symbol_history_find(history, at)) && old->start == start)
			strcpy(names[at], "?");
	REQUIRE(symbol_history_add(history, &(struct symbol){start, size, name, .since = ts}));
}

static void every_sighting_gets_the_name_of_its_time(void)
{
	CLEANUP(symbol_history_free) struct symbol_history history = {0};
	CLEANUP(meta_free) struct meta file = {0};
	static struct sighting sightings[ROUNDS * STEPS];
	char names[ADDRESSES + 12][16] = {0};
	uint64_t seed = 1;
	struct error err;

	for (size_t round = 0; round <= ROUNDS; round++) {
		CLEANUP(meta_free) struct meta news = {0};
		struct addresses seen = {0};

		for (size_t i = round * STEPS; round < ROUNDS && i < (round + 1) * STEPS; i++) {
			replace_some(&history, names, 10 * i + 1, &seed);
			sightings[i] =
				(struct sighting){next_random(&seed) % ADDRESSES, 10 * i + 5};
			memcpy(sightings[i].name, names[sightings[i].address], sizeof(*names));
		}
		/* The last two of each round are read only in the next. */
		for (size_t i = round ? round * STEPS - 2 : 0;
		     i < MIN((round + 1) * STEPS - 2, COUNT_OF(sightings)); i++)
			REQUIRE(array_add(&seen, sightings[i].address));
		REQUIRE(symbol_history_store(&history, &seen, &news.kernel));
		REQUIRE(!meta_merge(&file, &news, &err));
		array_free(&seen);
	}
	for (const struct sighting *at = sightings; at < sightings + COUNT_OF(sightings); at++) {
		const struct symbol *symbol = symtab_find(&file.kernel, at->address, at->ts);

		if (*at->name != '?')
			CHECK_TEXT(symbol ? symbol->name : "", at->name);
	}
}

static void kallsyms_has_only_the_addresses_with_one_name(void)
{
	static const struct symbol symbols[] = {
		{0x100, 0x10, "stays"},
		{0x110, 0x10, "first"},
		{0x118, 0x10, "second", .since = 5},
		{0x128, 0x10, "late", .since = 5},
		{0x128, 0x10, "", .since = 9},
	};
	CLEANUP(symtab_free) struct symtab table = {0};
	CLEANUP(buffer_free) struct buffer text = {0};

	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		REQUIRE(symtab_add(&table, &symbols[i]));
	kallsyms_write(&table, &text);
	CHECK_TEXT(buffer_text(&text), "0000000000000100 d stays\n0000000000000110 d [unknown]\n"
				       "0000000000000128 d late\n0000000000000138 d [unknown]\n");
}

static void the_imports_of_a_starting_module_are_not_its_own(void)
{
	CLEANUP(symtab_free) struct symtab table = {0};

	REQUIRE(kallsyms_parse(&table,
			       bytes_of("1000 U ether_setup\t[dummy]\n2000 u mii_link_ok\t[dummy]\n"
					"3000 t dummy_setup\t[dummy]\n")));
	REQUIRE(table.symbols.count == 1);
	CHECK_TEXT(table.symbols.items[0].name, "dummy_setup");
}

const struct test_case cases[] = {
	CASE(every_sighting_gets_the_name_of_its_time),
	CASE(kallsyms_has_only_the_addresses_with_one_name),
	CASE(the_imports_of_a_starting_module_are_not_its_own),
	{0},
};
