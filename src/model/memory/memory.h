/* What programs do with memory, as in <ktr/memory.h>. */
#pragma once

#include <ktr/memory.h>

#include "model/model.h"

/* Either shows a recording of memory. The events of mmap alone do not, as they come without stacks.
 */
#define ALLOCATION_EVENTS "memory_alloc,ktr:resident"

void memory_on_allocation(struct model *model,
			  void (*handle)(void *, const struct ktr_allocation *), void *context);
void memory_on_fault(struct model *model, void (*handle)(void *, const struct ktr_fault *),
		     void *context);
void memory_on_resident(struct model *model, void (*handle)(void *, const struct ktr_resident *),
			void *context);
/* Calls back for each thing that the allocations lack. */
void memory_explain(const struct model *model, void (*note)(void *context, const char *text),
		    void *context);
