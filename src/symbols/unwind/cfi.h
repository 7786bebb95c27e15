/* An ELF file's call frame information, turned into rules. Only with HAVE_ELF. */
#pragma once

#include <elfutils/libdw.h>

#include "base/intern.h"
#include "symbols/unwind/rule.h"

/* NULL if `cfi` has no usable rule for the address. It lasts as long as `rules` and `cfi`. */
const struct rule *cfi_rule(Dwarf_CFI *cfi, const struct machine *machine, uint64_t address,
			    struct intern *rules);
