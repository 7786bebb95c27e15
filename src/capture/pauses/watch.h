/*
 * Watches a recording's gates, from between its readers and its sink. It adds the pauses to the
 * metadata. When one buffer is turned off, it holds back what the others take meanwhile, stacks and
 * samples too, so that a pause means the same for all. It ends all at a stop in the same way.
 */
#pragma once

#include "file/sink.h"
#include "tracefs/tracedir.h"

struct pause_watch;

/* `buffers` are the instances of the first `count` buffers of `meta`, which has all formats. */
struct pause_watch *pause_watch_open(const struct tracedir *top,
				     const struct tracedir *const *buffers, size_t count,
				     const struct meta *meta, const struct warnings *warnings,
				     struct error *err);

/* These take NULL, which watches nothing. */

/* What to write to, in place of `onward`. It has no finish. */
struct sink *pause_watch_sink(struct pause_watch *watch, struct sink *onward);
/* Once ktr has turned tracing on, at `start`. Without it, only triggers and the last state show. */
void pause_watch_follow(struct pause_watch *watch, uint64_t start);
/* Before ktr turns tracing off. The next metadata has the last pauses. */
void pause_watch_halt(struct pause_watch *watch);
/* Whether the kernel has ended the recording, for cyclictest or at timerlat's threshold. */
bool pause_watch_has_stopped(struct pause_watch *watch);
uint64_t pause_watch_withheld(const struct pause_watch *watch);
/* Once all is read: as mirror_reader_note_triggers(). */
bool pause_watch_note_triggers(const struct pause_watch *watch, struct meta *meta);
/* Once nothing writes to its sink, and before the instances are removed. */
void pause_watch_close(struct pause_watch *watch);
DEFINE_AUTO(struct pause_watch *, pause_watch_close)
