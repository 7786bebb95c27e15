/* C++ and Rust names as people write them. Any other name, and all without libiberty, stay as is.
 */
#pragma once

/* These return text to free, or NULL when out of memory. */

/* "ns::Box<int>::get". A clone keeps its suffix: "ns::parse.isra.0", "ns::parse.cold". */
char *demangle_short(const char *symbol);
/* A demangled C++ name without its parameter lists and ABI tags. */
char *shorten_name(const char *full);
/* "ns::Box::get" for "ns::Box<int>::get". */
char *strip_template_arguments(const char *name);
