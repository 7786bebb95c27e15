/* Text has names where records have addresses, so each name is given one, with a symbol for it. */
#pragma once

#include "base/map.h"
#include "symbols/symtab.h"

/* Start one as {.table = table}. */
struct addresses {
	struct symtab *table;
	struct intern names;
	struct map by_name; /* an interned name's address to its symbol's, boxed */
	bool failed;        /* out of memory */
};

/*
 * For "func", "func+0x12/0x40 [module] <ffffffff81000012>", "func (ffffffff81000012)" or a number,
 * which stands for itself. False if the text is none of these.
 */
bool address_of(struct addresses *addresses, struct bytes text, uint64_t *address);
/* Whether it was made up for a name that came without an offset. */
bool address_is_bare_name(uint64_t address);
void addresses_free(struct addresses *addresses);
