#include "file/text/named_frames.h"

/* Where no kernel has code, nor any file, whose real symbols may be added later. */
#define FIRST_KERNEL_ADDRESS 0xffe0000000000000ULL
#define FIRST_USER_ADDRESS 0x7f00000000000000ULL
#define SYMBOL_SIZE (1U << 20)
#define LONGEST_NAME 4096

/* 0 when out of memory. */
static uint32_t object_named(struct frame_namer *namer, struct bytes path)
{
	const char *key = intern(&namer->strings, path);
	uintptr_t id = (uintptr_t)map_get(&namer->objects, (uintptr_t)key);

	if (id || !key)
		return id;
	id = namer->objects.count + 1;
	return map_put(&namer->objects, (uintptr_t)key, (void *)id) &&
			       meta_set_object(namer->meta, id, key, "")
		       ? id
		       : 0;
}

/* 0 when out of memory. `object` is 0 in the kernel. */
static uint64_t start_of(struct frame_namer *namer, const struct named_frame *frame,
			 uint32_t object)
{
	uint64_t first = object ? FIRST_USER_ADDRESS : FIRST_KERNEL_ADDRESS;
	size_t name_size = MIN(frame->name.size, LONGEST_NAME);

	namer->key.size = 0;
	buffer_add(&namer->key, frame->name.data, name_size);
	buffer_add_char(&namer->key, '\0');
	buffer_add(&namer->key, frame->object.data, object ? 0 : frame->object.size);
	buffer_add_char(&namer->key, '\0');
	buffer_add(&namer->key, &object, sizeof(object));

	const char *key =
		namer->key.failed ? NULL : intern(&namer->strings, buffer_bytes(&namer->key));
	uintptr_t number = (uintptr_t)map_get(&namer->starts, (uintptr_t)key);

	if (number || !key)
		return key ? first + (uint64_t)number * SYMBOL_SIZE : 0;
	number = namer->starts.count + 1;

	struct object_note *note = object ? meta_object(namer->meta, object) : NULL;
	struct symbol symbol = {first + (uint64_t)number * SYMBOL_SIZE, SYMBOL_SIZE, key,
				key + name_size + 1, .is_code = true};

	return map_put(&namer->starts, (uintptr_t)key, (void *)number) &&
			       symtab_add(note ? &note->symbols : &namer->meta->kernel, &symbol)
		       ? symbol.start
		       : 0;
}

bool add_named_frame(struct frame_namer *namer, struct taken_stack *stack,
		     const struct named_frame *frame)
{
	struct user_stack *user = &stack->user;
	bool is_kernel =
		frame->is_kernel && !user->depth && stack->kernel_depth < MAX_KERNEL_FRAMES;

	if (user->depth == MAX_USER_FRAMES) {
		user->is_cut = true;
		return true;
	}
	uint32_t object = is_kernel ? 0 : object_named(namer, frame->object);
	uint64_t address = frame->offset;

	if (!is_kernel && !object)
		return false;
	if (frame->name.size) {
		uint64_t start = start_of(namer, frame, object);

		if (!start)
			return false;
		address = start + MIN(frame->offset, SYMBOL_SIZE - 1);
	}
	if (is_kernel) {
		stack->kernel[stack->kernel_depth++] = address;
	} else {
		user->addresses[user->depth] = address;
		user->objects[user->depth++] = object;
	}
	return true;
}

void frame_namer_free(struct frame_namer *namer)
{
	intern_free(&namer->strings);
	map_free(&namer->objects);
	map_free(&namer->starts);
	buffer_free(&namer->key);
}
