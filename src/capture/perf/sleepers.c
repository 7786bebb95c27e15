#include "capture/perf/sleepers.h"

#include <sys/uio.h>

#include "capture/perf/frame_pointer.h"
#include "capture/tasks.h"

/* More is read only as it is needed, since other memory may follow a thread's stack. */
#define FIRST_COPY (8 << 10)
#define LARGEST_COPY (2 << 20)
#define PIECE 4096
/* With this, a record fits in the smallest ring-buffer page. */
#define LONGEST_KERNEL_TEXT 1500
/* A frame pointer that leads nowhere. Zero would pass for the end of the stack. */
#define UNKNOWN_REGISTER 1

struct look {
	struct buffer *copy;
	pid_t thread;
	struct objects *objects;
	const struct mappings *mappings;
	struct thread_state start;
	struct thread_state end; /* where the unwinding stopped */
	struct user_stack *stack;
};

bool sleepers_add(struct sleepers *sleepers, struct perf_task task, uint64_t since,
		  const struct perf_sample *sample)
{
	struct sleeper *sleeper = map_obtain(&sleepers->by_thread, task.thread, sizeof(*sleeper));

	if (!sleeper)
		return false;
	sleeper->task = task;
	sleeper->since = since;
	sleeper->has_registers = sample && sample->has_state;
	if (sleeper->has_registers)
		memcpy(sleeper->registers, sample->state.registers, sizeof(sleeper->registers));
	return true;
}

void sleepers_remove(struct sleepers *sleepers, uint32_t thread)
{
	if (sleepers->by_thread.count)
		free(map_remove(&sleepers->by_thread, thread));
}

bool sleepers_take(struct sleepers *sleepers, uint64_t time, struct sleeper *sleeper)
{
	const struct sleeper *oldest = NULL;

	if (!sleepers->by_thread.count)
		return false;
	map_each (slot, &sleepers->by_thread) {
		const struct sleeper *other = slot->value;

		if (other->since < (oldest ? oldest->since : time))
			oldest = other;
		if (!other->since)
			break;
	}
	if (!oldest)
		return false;
	*sleeper = *oldest;
	sleepers_remove(sleepers, sleeper->task.thread);
	return true;
}

/* The file ends with these two, in or out of a system call. It says "running" of one that is. */
static bool read_sp_and_pc(pid_t thread, uint64_t *sp, uint64_t *pc)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (!proc_read(thread, "syscall", &text))
		return false;
	const char *line = buffer_text(&text), *last = strrchr(line, ' ');
	const char *before = last ? memrchr(line, ' ', last - line) : NULL;

	if (!before)
		return false;
	*sp = strtoull(before, NULL, 16);
	*pc = strtoull(last, NULL, 16);
	return *pc;
}

/* Copies up to `size` bytes in all, or to the first page that is not there. */
static bool copy_more(struct look *look, size_t size)
{
	struct buffer *copy = look->copy;
	size_t before = copy->size;

	while (copy->size < size && buffer_reserve(copy, copy->size + PIECE)) {
		uint64_t address = look->start.stack_address + copy->size;
		struct iovec to = {copy->data + copy->size, PIECE - address % PIECE};
		struct iovec from = {(void *)(uintptr_t)address, to.iov_len};

		if (process_vm_readv(look->thread, &to, 1, &from, 1, 0) != (ssize_t)to.iov_len)
			break;
		copy->size += to.iov_len;
	}
	look->start.stack = buffer_bytes(copy);
	return copy->size > before;
}

static bool is_whole(struct look *look)
{
	look->end = look->start;
	unwind_state(look->objects, look->mappings, &look->end, (struct chain){0}, look->stack);
	return !look->stack->is_cut;
}

/* The first function that counts from the frame pointer ends the walk, if none before saved it. */
static bool guess_frame_pointer(struct look *look)
{
	const struct machine *machine = look->objects->machine;
	uint64_t *fp = &look->start.registers[machine->fp];
	struct frame_guess guess;

	if (look->end.registers[machine->fp] != UNKNOWN_REGISTER ||
	    !frame_pointer_guess(machine, look->thread, look->mappings, &look->end, &guess))
		return false;
	while (frame_pointer_next(&guess, fp))
		if (is_whole(look))
			return true;
	*fp = UNKNOWN_REGISTER;
	return is_whole(look);
}

static bool set_registers(struct look *look, const struct sleeper *sleeper)
{
	const struct machine *machine = look->objects->machine;
	uint64_t *registers = look->start.registers, sp, pc;

	if (!machine || task_bits(look->thread) != 64 || !read_sp_and_pc(look->thread, &sp, &pc))
		return false;
	bool are_known = sleeper->has_registers && sleeper->registers[machine->sp] == sp &&
			 sleeper->registers[machine_pc(machine)] == pc;

	for (size_t i = 0; i < MAX_REGISTERS; i++)
		registers[i] = are_known ? sleeper->registers[i] : UNKNOWN_REGISTER;
	registers[machine->sp] = look->start.stack_address = sp;
	registers[machine_pc(machine)] = pc;
	return true;
}

/* Returns whether the frames rest on a guess. */
static bool take_user_frames(struct look *look, const struct sleeper *sleeper)
{
	look->stack->depth = 0;
	look->stack->is_cut = task_bits(look->thread);
	look->copy->size = 0;
	if (!set_registers(look, sleeper))
		return false;
	for (size_t size = FIRST_COPY; size <= LARGEST_COPY && copy_more(look, size); size *= 16) {
		if (is_whole(look))
			return false;
		if (guess_frame_pointer(look))
			return true;
	}
	return false;
}

/* "[<0>] ep_poll+0x2f1/0x350" */
static void take_kernel_frames(pid_t thread, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct bytes line;

	out->size = 0;
	if (!proc_read(thread, "stack", &text))
		return;
	for (struct bytes rest = buffer_bytes(&text); bytes_next_line(&rest, &line);) {
		const char *space = memchr(line.data, ' ', line.size);

		if (!space || out->size + line.size > LONGEST_KERNEL_TEXT)
			return;
		buffer_add(out, space + 1, line.data + line.size - space - 1);
		buffer_add_char(out, '\n');
	}
}

bool sleepers_look(struct sleepers *sleepers, const struct sleeper *sleeper,
		   const struct taps *taps, struct objects *objects,
		   const struct mappings *mappings, struct sleep *sleep)
{
	pid_t thread = (pid_t)sleeper->task.thread;
	struct look look = {&sleepers->copy, thread, objects, mappings,
			    .stack = &sleep->stack.user};
	struct proc_sleep before, after;
	struct proc_stat stat;

	if (!proc_read_sleep(thread, &before) || !proc_read_stat(thread, &stat))
		return false;
	sleep->stack.is_estimated = take_user_frames(&look, sleeper);
	take_kernel_frames(thread, &sleep->kernel);
	sleep->ts = taps_now(taps);
	sleep->cpu = stat.cpu;
	sleep->state = before.state;
	return proc_read_sleep(thread, &after) && after.switches == before.switches &&
	       (sleep->kernel.size || sleep->stack.user.depth);
}

void sleepers_free(struct sleepers *sleepers)
{
	map_free_values(&sleepers->by_thread);
	buffer_free(&sleepers->copy);
}
