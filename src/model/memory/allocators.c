/* Where in a stack the allocator ends, and the program begins. */
#include "base/patterns.h"
#include "model/memory/state.h"
#include "model/stacks/reading.h"

static bool is_new(const struct ktr_function *function)
{
	return starts_with(function->name, "operator new") || starts_with(function->name, "_Znw") ||
	       starts_with(function->name, "_Zna");
}

static bool is_allocator(const struct ktr_function *function)
{
	static const char *const objects[] = {"libjemalloc*", "libtcmalloc*", "libmimalloc*", NULL};
	static const char *const prefixes[] = {"__GI_", "__libc_", "__", "_rjem_", "je_", "tc_"};
	static const char *const names[] = {
		"[mcv]alloc",     "realloc",     "pvalloc",          "reallocarray",
		"free",           "cfree",       "memalign",         "aligned_alloc",
		"posix_memalign", "[mrd]allocx", "sdallocx",         "malloc_default",
		"_int_*",         "sysmalloc*",  "operator delete*", NULL};
	const char *name = function->name;

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			name += strlen(prefixes[i]);
	return is_new(function) || matches_any(name, names) ||
	       matches_any(function->object, objects);
}

/* These only pass a request on. A mapping that is made through one is still the program's. */
static bool is_wrapper(const struct ktr_function *function)
{
	static const char *const names[] = {
		"mmap",
		"mmap64",
		"mremap",
		"__*mmap",
		"__*mmap64",
		"__*mremap",
		"syscall",
		"__syscall[0-9]",
		"std::*allocator*::allocate*",
		"__gnu_cxx::*allocator*::allocate*",
		"*__rust_*alloc*",
		"*__rdl_*alloc*",
		"alloc::alloc::*",
		"std::sys::*alloc*",
		"<alloc::alloc::Global *",
		NULL,
	};

	return matches_any(function->name, names) || is_inlined_from_library(function);
}

static bool is_loader(const struct ktr_function *function)
{
	return starts_with(function->object, "ld-linux") ||
	       starts_with(function->name, "_dl_map_") || !strcmp(function->name, "map_library");
}

static const struct ktr_stack *from_frame(struct model *model, const struct ktr_stack *stack,
					  size_t first)
{
	return stack_of_frames(model, stack->frames + first, stack->depth - first, stack->is_cut);
}

const struct stack_reading *read_memory_stack(struct memory *memory, const struct ktr_stack *stack)
{
	struct model *model = memory->model;
	struct stack_reading *reading =
		arena_map_at(model->arena, memory->readings, (uintptr_t)stack, sizeof(*reading));
	size_t user = 0, caller = 0;

	if (reading->is_made || !stack)
		return reading;
	while (user < stack->depth && stack->frames[user]->in_kernel)
		user++;
	/* What a failed new allocates as it throws is the runtime's. */
	for (size_t i = user; i < stack->depth && !starts_with(stack->frames[i]->name, "__cxa_");
	     i++)
		if (is_allocator(stack->frames[i]))
			caller = i + 1;
	reading->is_in_allocator = caller;
	reading->is_in_new = caller && is_new(stack->frames[caller - 1]);
	for (caller = MAX(caller, user);
	     caller < stack->depth && is_wrapper(stack->frames[caller]);)
		caller++;
	reading->is_made = true;
	reading->is_in_loader = caller < stack->depth && is_loader(stack->frames[caller]);
	reading->user = from_frame(model, stack, user);
	reading->caller = from_frame(model, stack, caller);
	return reading;
}
