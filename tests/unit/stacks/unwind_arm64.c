/* The assembler's real rules for arm64, over stacks laid out by hand. */
#include "../harness.h"
#include "base/util.h"
#include "symbols/unwind/image.h"
#include "symbols/unwind/unwind.h"

/* In tests/fixtures/stacks/arm64.s: return addresses, then two places to stop at. */
enum {
	AFTER_START = 0x1004,
	AFTER_RECORDED = 0x1050,
	AFTER_BARE = 0x1088,
	IN_LEAF = 0x10c4,
	IN_GENERATED = 0x1108,
};

#define SIGNED(address) (0x005a000000000000ULL | (address))
#define STACK 0x8000

struct program {
	struct image *image;
	struct place place;
};

struct stop {
	uint64_t pc, link, fp;
	uint64_t words[16]; /* from STACK, where the stack pointer is */
	size_t copied;
	uint64_t chain[6];
};

static const struct place *locate(void *context, uint64_t address)
{
	struct program *program = context;

	program->place =
		(struct place){address, 1, image_rule(program->image, address, &(uint64_t){0})};
	return address >= 0x1000 && address < 0x1200 ? &program->place : NULL;
}

static void check(const struct stop *stop, const uint64_t *expected, bool is_cut)
{
	struct error err;
	AUTO(elf_file_close)
	struct elf_file *file = elf_file_open(NULL, FIXTURES "/stacks/arm64.elf", &err);
	struct program program = {file ? image_new(file, &machine_arm64) : NULL};
	struct thread_state state = {
		.registers = {[29] = stop->fp, [30] = stop->link, [31] = STACK, [32] = stop->pc},
		.stack_address = STACK,
		.stack = {(const char *)stop->words, 8 * stop->copied},
	};
	struct chain chain = {stop->chain, 0};
	struct user_stack stack;
	uint32_t depth = 0;

	REQUIRE(program.image);
	while (stop->chain[chain.count])
		chain.count++;
	unwind_by_rules(&machine_arm64, &(struct address_space){locate, &program}, &state, chain,
			&stack);
	for (; expected[depth]; depth++)
		CHECK_NUMBER(depth < stack.depth ? stack.addresses[depth] : 0,
			     expected[depth] - !!depth);
	CHECK_NUMBER(stack.depth, depth);
	CHECK_NUMBER(stack.is_cut, is_cut);
	image_free(program.image);
}

static void from_a_leaf_to_the_entry_point(void)
{
	check(&(struct stop){IN_LEAF, AFTER_BARE, STACK + 16,
			     .words = {AFTER_RECORDED, 0, 0, SIGNED(AFTER_START)}, .copied = 8},
	      (uint64_t[]){IN_LEAF, AFTER_BARE, AFTER_RECORDED, AFTER_START, 0}, false);
}

static void out_of_code_that_has_no_rules(void)
{
	check(&(struct stop){IN_GENERATED, 0, STACK,
			     .words = {STACK + 64, AFTER_RECORDED, [9] = SIGNED(AFTER_START)},
			     .copied = 14},
	      (uint64_t[]){IN_GENERATED, AFTER_RECORDED, AFTER_START, 0}, false);
}

static void the_chain_takes_over_where_the_copy_ends(void)
{
	check(&(struct stop){IN_LEAF, AFTER_BARE, STACK + 16, .words = {AFTER_RECORDED},
			     .copied = 2, .chain = {IN_LEAF, SIGNED(AFTER_RECORDED), AFTER_START}},
	      (uint64_t[]){IN_LEAF, AFTER_BARE, AFTER_RECORDED, AFTER_RECORDED, AFTER_START, 0},
	      false);
}

/* The chain goes from `bare` straight to the entry point, which did not call it. */
static void the_chain_is_not_trusted_past_a_function_without_a_record(void)
{
	check(&(struct stop){IN_LEAF, AFTER_BARE, STACK + 16, .words = {AFTER_RECORDED},
			     .copied = 2, .chain = {IN_LEAF, AFTER_BARE, AFTER_START}},
	      (uint64_t[]){IN_LEAF, AFTER_BARE, AFTER_RECORDED, AFTER_BARE, 0}, true);
}

static void a_leaf_that_returns_to_itself_ends_the_walk(void)
{
	check(&(struct stop){IN_LEAF, IN_LEAF}, (uint64_t[]){IN_LEAF, 0}, true);
}

const struct test_case cases[] = {
	CASE(from_a_leaf_to_the_entry_point),
	CASE(out_of_code_that_has_no_rules),
	CASE(the_chain_takes_over_where_the_copy_ends),
	CASE(the_chain_is_not_trusted_past_a_function_without_a_record),
	CASE(a_leaf_that_returns_to_itself_ends_the_walk),
	{0},
};
