/* Lets someone keep the data blocks that a .ktr sink writes, without packing them again. */
#pragma once

#include "file/sink.h"

/* Gets whole blocks, one at a time and in the file's order. False when out of memory. */
typedef bool block_tap(void *context, struct bytes block, struct bytes summary);

/* Before the sink's first use. It then keeps no index, which would grow for as long as it runs. */
void ktr_sink_tap(struct sink *sink, block_tap *tap, void *context);
