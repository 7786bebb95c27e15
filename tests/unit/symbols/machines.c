#include <elf.h>

#include "../harness.h"
#include "base/util.h"
#include "symbols/user/call_abi.h"
#include "symbols/user/instruction.h"

static void arguments_by_position(void)
{
	static const struct {
		const char *machine, *first, *last;
		size_t registers, stack_start, word;
	} known[] = {
		{"x86_64", "di", "r9", 6, 8, 8}, {"aarch64", "x0", "x7", 8, 0, 8},
		{"armv7l", "r0", "r3", 4, 0, 4}, {"riscv64", "a0", "a7", 8, 0, 8},
		{"i686", "ax", "cx", 3, 4, 4},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++) {
		const struct call_abi *abi = call_abi_of_kernel(known[i].machine);

		REQUIRE(abi);
		CHECK_TEXT(call_abi_place(abi, 0).base, known[i].first);
		CHECK_TEXT(call_abi_place(abi, known[i].registers - 1).base, known[i].last);

		struct place second_on_stack = call_abi_place(abi, known[i].registers + 1);

		CHECK(second_on_stack.kind == PLACE_MEMORY);
		CHECK_NUMBER(second_on_stack.offset, known[i].stack_start + known[i].word);
	}
	CHECK(!call_abi_of_kernel("s390x"));
	CHECK(!call_abi_place(call_abi_of_go(EM_X86_64), 9).base);
}

static struct instruction arm64(uint32_t word)
{
	struct instruction instruction;
	char bytes[4];

	store_uint(bytes, word, 4, false);
	REQUIRE(decode_instruction(EM_AARCH64, (struct bytes){bytes, 4}, 0x1000, &instruction));
	return instruction;
}

static void arm64_flow(void)
{
	static const struct {
		uint32_t word;
		enum flow flow;
		uint64_t target;
	} known[] = {
		{0xd65f03c0, FLOW_RETURN},         /* ret */
		{0x17ffffff, FLOW_JUMP, 0xffc},    /* b .-4 */
		{0x94000004, FLOW_CALL, 0x1010},   /* bl .+16 */
		{0x54ffffc1, FLOW_BRANCH, 0xff8},  /* b.ne .-8 */
		{0xb4000040, FLOW_BRANCH, 0x1008}, /* cbz x0, .+8 */
		{0x3707ffe0, FLOW_BRANCH, 0xffc},  /* tbnz w0, #0, .-4 */
		{0xd61f0200, FLOW_JUMP},           /* br x16 */
		{0xd63f0020, FLOW_CALL},           /* blr x1 */
		{0xd4200020, FLOW_STOP},           /* brk #1 */
		{0xa9bf7bfd, FLOW_NEXT},           /* stp x29, x30, [sp, #-16]! */
	};

	for (size_t i = 0; i < COUNT_OF(known); i++) {
		CHECK_NUMBER(arm64(known[i].word).flow, known[i].flow);
		CHECK_NUMBER(arm64(known[i].word).target, known[i].target);
	}
}

static void arm64_hazards(void)
{
	CHECK(!arm64(0xd65f03c0).is_unprobeable); /* ret */
	CHECK(arm64(0xd65f0bff).is_unprobeable);  /* retaa */
	CHECK(arm64(0xc85f7c20).is_unprobeable);  /* ldxr x0, [x1] */
	CHECK(arm64(0xd4000001).enters_kernel);   /* svc #0 */
	CHECK(arm64(0x9100005f).switches_stack);  /* mov sp, x2 */
	CHECK(!arm64(0x910003bf).switches_stack); /* mov sp, x29 */
}

const struct test_case cases[] = {
	CASE(arguments_by_position),
	CASE(arm64_flow),
	CASE(arm64_hazards),
	{0},
};
