/* An event's text, as the kernel prints it in `trace` after "name: ". */
#pragma once

#include "file/meta.h"

struct printer;
struct traceevent;

/* `meta` gives symbols, printk strings and probes, and may grow. For one thread. */
struct printer *printer_new(struct meta *meta);
void printer_free(struct printer *printer);
DEFINE_AUTO(struct printer *, printer_free)
/* Before the first event. `plugins` may be NULL. */
void printer_use_plugins(struct printer *printer, struct traceevent *plugins);

/*
 * Appends the text, unescaped and without a closing newline. An event whose print format cannot be
 * used gets its raw fields. Returns what stands before the text: the event's name, or what the
 * kernel shows in its place ("tracing_mark_write"), or "" if it shows nothing. Lasts as `meta`
 * does.
 */
const char *printer_print(struct printer *printer, const struct format *format,
			  const struct record *record, uint32_t cpu, struct buffer *out);
/* Appends "name=value name=value", as `trace-cmd report -R` does. */
void printer_print_raw(struct printer *printer, const struct format *format,
		       const struct record *record, struct buffer *out);
/* If not, the text follows from the payload alone. */
bool printer_uses_symbols(struct printer *printer, const struct format *format);
/* If so, only this printer has the text, and it may depend on the events before. */
bool printer_uses_plugins(struct printer *printer, const struct format *format);
