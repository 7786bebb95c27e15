/* Unwinds this very program on x86-64, and compares with libgcc's unwinder. */
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <ucontext.h>

#include "../harness.h"
#include "capture/perf/processes.h"
#include "capture/perf/symbolizer.h"

#define NOT_INLINED __attribute__((noinline))

struct self {
	struct meta meta;
	struct objects objects;
	struct processes processes;
	struct thread_state state;
	char copy[65536];
	void *expected[MAX_USER_FRAMES];
	int expected_depth;
};

static const struct place *locate(void *context, uint64_t address)
{
	struct self *self = context;

	return objects_locate(&self->objects,
			      &processes_process(&self->processes, getpid())->mappings, address);
}

static struct self *self_new(void)
{
	struct self *self = calloc(1, sizeof(*self));

	REQUIRE(self);
	self->objects = (struct objects){.machine = &machine_x86_64, .news = &self->meta};
	self->processes.objects = &self->objects;
	REQUIRE(processes_scan(&self->processes, getpid()));
	return self;
}

static void self_free(struct self *self)
{
	processes_free(&self->processes);
	objects_free(&self->objects);
	meta_free(&self->meta);
	free(self);
}

/* Reading through /proc stops at the end of the stack, as the kernel's copy does. */
NOT_INLINED static void snapshot(struct self *self)
{
	static const int by_dwarf_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
					      REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
	int memory = open("/proc/self/mem", O_RDONLY);
	ucontext_t context;

	getcontext(&context);
	for (size_t i = 0; i < COUNT_OF(by_dwarf_number); i++)
		self->state.registers[i] = context.uc_mcontext.gregs[by_dwarf_number[i]];
	self->state.stack_address = context.uc_mcontext.gregs[REG_RSP];

	ssize_t size = pread(memory, self->copy, sizeof(self->copy), self->state.stack_address);

	self->state.stack = (struct bytes){self->copy, MAX(size, 0)};
	self->expected_depth = backtrace(self->expected, MAX_USER_FRAMES);
	close(memory);
}

static struct user_stack unwind(struct self *self)
{
	struct thread_state state = self->state;
	struct user_stack stack;

	unwind_by_rules(&machine_x86_64, &(struct address_space){locate, self}, &state,
			(struct chain){0}, &stack);
	return stack;
}

/* From the outermost frame in: the two innermost differ, and a sanitizer adds one to libgcc's. */
static void check_against_libgcc(struct self *self, unsigned exact_frames)
{
	struct user_stack stack = unwind(self);
	unsigned exact = 0;

	CHECK(!stack.is_cut);
	REQUIRE(stack.depth >= 5 && (unsigned)self->expected_depth - stack.depth <= 1);
	for (uint32_t out = 1; out < stack.depth; out++) {
		uintptr_t expected = (uintptr_t)self->expected[self->expected_depth - out];
		const struct place *call = locate(self, expected - 1);
		uint64_t address = stack.addresses[stack.depth - out];

		REQUIRE(call);
		CHECK_NUMBER(stack.objects[stack.depth - out], call->object);
		CHECK(address - call->address <= 1);
		exact += address != call->address;
	}
	CHECK_NUMBER(exact, exact_frames);
}

static int compare_and_look(const void *left, const void *right, void *self)
{
	snapshot(self);
	return 0;
}

static void through_libc_without_frame_pointers(void)
{
	struct self *self = self_new();
	int items[16] = {0};

	qsort_r(items, COUNT_OF(items), sizeof(*items), compare_and_look, self);
	check_against_libgcc(self, 0);
	self_free(self);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	snapshot(info->si_value.sival_ptr);
	__asm__ volatile("");
}

/* The trampoline and the interrupted function made no call, so their addresses stay exact. */
static void through_a_signal_handler(void)
{
	struct self *self = self_new();

	sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
		  NULL);
	sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = self});
	check_against_libgcc(self, 2);
	self_free(self);
}

NOT_INLINED static void realign(struct self *self, size_t size)
{
	_Alignas(128) char aligned[128];
	char *grown = alloca(size);

	__asm__ volatile("" : : "r"(aligned), "r"(grown) : "memory");
	snapshot(self);
	__asm__ volatile("" : : "r"(aligned), "r"(grown) : "memory");
}

static void through_a_realigned_frame(void)
{
	struct self *self = self_new();

	realign(self, 100 + getpid() % 2);
	check_against_libgcc(self, 0);
	self_free(self);
}

static void a_short_copy_gives_the_inner_frames_and_says_so(void)
{
	struct self *self = self_new();

	snapshot(self);

	struct user_stack whole = unwind(self);
	unsigned cut = 0;

	for (size_t size = MIN(self->state.stack.size, 8192); size--;) {
		self->state.stack.size = size;

		struct user_stack part = unwind(self);

		REQUIRE(part.depth && part.depth <= whole.depth);
		REQUIRE(part.is_cut == (part.depth < whole.depth));
		REQUIRE(!memcmp(part.addresses, whole.addresses, part.depth * sizeof(uint64_t)));
		cut += part.is_cut;
	}
	CHECK(cut > 0);
	self_free(self);
}

static void a_scrambled_stack_gives_only_mapped_frames(void)
{
	struct self *self = self_new();
	uint64_t seed = 7;

	snapshot(self);
	for (int round = 0; round < 2000; round++) {
		size_t words = MIN(self->state.stack.size, 4096) / 8;
		size_t to = next_random(&seed) % words, from = next_random(&seed) % words;

		memmove(self->copy + 8 * to, self->copy + 8 * from, 8);

		struct user_stack stack = unwind(self);

		for (uint32_t i = 0; i < stack.depth; i++)
			REQUIRE(stack.objects[i]);
	}
	self_free(self);
}

static void only_the_symbols_in_use_are_stored_and_once(void)
{
	struct self *self = self_new();
	CLEANUP(symbolizer_free) struct symbolizer symbolizer = {0};
	CLEANUP(meta_free) struct meta later = {0};
	const struct place *place = locate(self, (uintptr_t)snapshot + 1);

	REQUIRE(place);
	REQUIRE(symbolizer_collect(&symbolizer, &self->objects) &&
		symbolizer_run(&symbolizer, &self->meta));

	struct object_note *note = meta_object(&self->meta, place->object);
	const struct symbol *symbol = symtab_find_code(&note->symbols, place->address, 0);

	REQUIRE(symbol);
	CHECK_TEXT(symbol->name, "snapshot");
	CHECK(ends_with(symbol->file, "unwind_self.c") && symbol->line > 0);
	CHECK(ends_with(note->path, "/stacks-unwind_self"));
	CHECK_NUMBER(strlen(note->build_id), 40);
	CHECK_NUMBER(note->symbols.symbols.count, 1);

	CHECK(locate(self, (uintptr_t)snapshot + 2));
	REQUIRE(symbolizer_collect(&symbolizer, &self->objects) &&
		symbolizer_run(&symbolizer, &later));
	CHECK_NUMBER(later.objects.count, 0);
	self_free(self);
}

#define RACED_ADDRESSES 3000

struct racer {
	struct self *self;
	pthread_t thread;
	const struct place *places[RACED_ADDRESSES];
};

static void *race(void *argument)
{
	struct racer *racer = argument;

	for (size_t i = 0; i < RACED_ADDRESSES; i++)
		racer->places[i] = locate(racer->self, (uintptr_t)objects_locate + i);
	return NULL;
}

static void several_threads_locate_at_once(void)
{
	struct self *self = self_new(), *alone = self_new();
	struct racer racers[4] = {{self}, {self}, {self}, {self}}, lonely = {alone};

	for (size_t i = 0; i < COUNT_OF(racers); i++)
		REQUIRE(!pthread_create(&racers[i].thread, NULL, race, &racers[i]));
	for (size_t i = 0; i < COUNT_OF(racers); i++)
		pthread_join(racers[i].thread, NULL);
	race(&lonely);
	for (size_t at = 0; at < RACED_ADDRESSES; at++) {
		const struct place *ours = racers[0].places[at], *right = lonely.places[at];

		for (size_t i = 1; i < COUNT_OF(racers); i++)
			REQUIRE(racers[i].places[at] == ours);
		REQUIRE(ours && right && ours->address == right->address &&
			!ours->rule == !right->rule);
		REQUIRE(!ours->rule ||
			ours->rule->frame_address.offset == right->rule->frame_address.offset);
	}
	self_free(self);
	self_free(alone);
}

static void sweeps_drop_what_has_gone_and_keep_the_rest(void)
{
	const uint32_t no_such_pid = 1 << 23;
	struct self *self = self_new();
	size_t own = self->objects.by_id.count;
	struct mapped_file file = {no_such_pid, 0x1000, 0x2000, .inode = 1,
				   .path = "/no/such/file"};
	struct mapping mapping;

	REQUIRE(processes_map(&self->processes, &file, &mapping));
	CHECK(processes_sweep(&self->processes, 1));
	CHECK_NUMBER(self->processes.by_pid.count, 2);
	CHECK_NUMBER(self->objects.by_id.count, own + 1);
	for (int i = 0; i < 5; i++)
		CHECK(processes_sweep(&self->processes, 1));
	CHECK_NUMBER(self->processes.by_pid.count, 1);
	CHECK_NUMBER(self->objects.by_id.count, own);
	CHECK_NUMBER(meta_object(self->objects.news, mapping.object)->retired_at, 1);
	REQUIRE(locate(self, (uintptr_t)snapshot));
	CHECK(!meta_object(self->objects.news, locate(self, (uintptr_t)snapshot)->object)
		       ->retired_at);
	self_free(self);
}

static void after_a_gap_mappings_are_read_again(void)
{
	struct self *self = self_new();
	uintptr_t code = (uintptr_t)snapshot;
	uint32_t own = locate(self, code)->object;
	struct mapped_file outdated = {getpid(), code, code + 1, .inode = 1,
				       .path = "/no/such/file"};
	struct mapping mapping;
	struct process *process;

	REQUIRE(processes_map(&self->processes, &outdated, &mapping));
	CHECK(processes_current(&self->processes, getpid(), &process));
	CHECK_NUMBER(locate(self, code)->object, mapping.object);
	processes_distrust(&self->processes);
	CHECK(processes_current(&self->processes, getpid(), &process));
	CHECK_NUMBER(locate(self, code)->object, own);
	self_free(self);
}

const struct test_case cases[] = {
	CASE(after_a_gap_mappings_are_read_again),
	CASE(through_libc_without_frame_pointers),
	CASE(through_a_signal_handler),
	CASE(through_a_realigned_frame),
	CASE(a_short_copy_gives_the_inner_frames_and_says_so),
	CASE(a_scrambled_stack_gives_only_mapped_frames),
	CASE(only_the_symbols_in_use_are_stored_and_once),
	CASE(several_threads_locate_at_once),
	CASE(sweeps_drop_what_has_gone_and_keep_the_rest),
	{0},
};
