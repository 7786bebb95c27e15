/* ftrace puts a uprobe into every process that maps its file, and perf only into the chosen ones.
 */
#pragma once

#include "capture/setup/setup.h"

/* Marks ktr's own uprobes among the chosen events, and offers them to the parts. */
int offer_uprobes(struct setup *setup, struct error *err);
