/* What a trace says of the calls that -f and --min left out of its recording. */
#pragma once

/* A property: what a call had to meet, in words. */
#define META_PROBE_SELECTION "probe_selection"
/*
 * Stands in the place of an event that was left out. With a `cause`, that was a return whose entry
 * had been written by then, and the call does not count. It has that event's pairing fields.
 */
#define FILTERED_EVENT "ktr:filtered"
