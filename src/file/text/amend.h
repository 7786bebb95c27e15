/* Events that keep their text as it is, and whose pairs are not yet the fields that a view reads.
 */
#pragma once

#include "file/text/kinds.h"

/* Gives `values`, which hold the text and its pairs, the kernel's names and types. */
void amend_values(const struct kind *kind, struct bytes text, struct values *values);
