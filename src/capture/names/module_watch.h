/* Learns the symbols of each module that is loaded, before it can go again. */
#pragma once

#include "symbols/symtab.h"

struct module_watch;

/* Notes the modules that are there now. NULL when out of memory. */
struct module_watch *module_watch_new(void);
void module_watch_free(struct module_watch *watch);

/* Lets new symbols be read at once, for the price of reading all again. `kallsyms` is their text.
 */
void module_watch_get_ahead(struct module_watch *watch, struct bytes kallsyms);
/* Without this call, only a collection looks for modules. */
void module_watch_start(struct module_watch *watch);

/* These are false when out of memory. */
/* Adds all that /proc/kallsyms has now beyond the kernel proper. */
bool module_watch_read_symbols(struct module_watch *watch, struct symtab *symbols);
/*
 * Moves what has happened to `changes`, which is empty, dated by the monotonic clock: the symbols
 * of new modules, and for a module that has gone, one that has only `module` and `since`.
 * `may_be_starting` also looks for one that the kernel has not announced yet.
 */
bool module_watch_collect(struct module_watch *watch, bool may_be_starting, struct symtab *changes);
