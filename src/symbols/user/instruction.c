#include "symbols/user/instruction.h"

#include <elf.h>

#include "config.h"

#if HAVE_DECODER
#include <Zydis/Zydis.h>

static enum flow x86_flow(const ZydisDecodedInstruction *raw)
{
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_STOP;
	default:
		return raw->meta.category == ZYDIS_CATEGORY_COND_BR && raw->operand_count_visible
			       ? FLOW_BRANCH
			       : FLOW_NEXT;
	}
}

/*
 * The kernel refuses traps, and lock and most segment prefixes. It takes some vector instructions
 * for the jumps that have the same opcode byte, and then emulates the jump.
 */
static bool x86_is_unprobeable(const ZydisDecodedInstruction *raw)
{
	static const uint8_t refused[] = {0xf0, 0x26, 0x2e, 0x36, 0x3e};

	for (size_t i = 0; i < raw->raw.prefix_count; i++)
		if (memchr(refused, raw->raw.prefixes[i].value, sizeof(refused)))
			return true;
	return raw->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	       raw->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	       raw->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
	       raw->meta.category == ZYDIS_CATEGORY_IO;
}

static bool x86_is_inert(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operands)
{
	for (size_t i = 0; i < raw->operand_count; i++) {
		if (!(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER)
			return false;
		ZydisRegisterClass class = ZydisRegisterGetClass(operands[i].reg.value);

		if (class != ZYDIS_REGCLASS_XMM && class != ZYDIS_REGCLASS_YMM &&
		    class != ZYDIS_REGCLASS_ZMM && class != ZYDIS_REGCLASS_MASK &&
		    class != ZYDIS_REGCLASS_FLAGS)
			return false;
	}
	return true;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wide,
			ZydisRegister narrow)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       (operand->reg.value == wide || operand->reg.value == narrow);
}

static bool x86_switches_stack(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
	bool to_stack = is_register(&operands[0], ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_ESP);

	if (mnemonic == ZYDIS_MNEMONIC_XCHG)
		return to_stack ||
		       is_register(&operands[1], ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_ESP);
	return to_stack && (mnemonic == ZYDIS_MNEMONIC_POP ||
			    (mnemonic == ZYDIS_MNEMONIC_MOV &&
			     !is_register(&operands[1], ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_EBP)));
}

static bool is_indexed(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.index != ZYDIS_REGISTER_NONE;
}

static bool x86_adds_registers(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return is_indexed(&operands[1]);
	return mnemonic == ZYDIS_MNEMONIC_ADD && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

static void x86_find_addresses(const ZydisDecodedInstruction *raw,
			       const ZydisDecodedOperand *operands, struct instruction *out)
{
	ZyanU64 address = 0;

	if (out->flow == FLOW_CALL || out->flow == FLOW_BRANCH || out->flow == FLOW_JUMP) {
		bool in_memory = operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;

		if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(raw, operands, out->address, &address)))
			*(in_memory ? &out->slot : &out->target) = address;
		out->is_indexed = is_indexed(&operands[0]);
	} else if (raw->mnemonic == ZYDIS_MNEMONIC_LEA) {
		if (ZYAN_SUCCESS(
			    ZydisCalcAbsoluteAddress(raw, &operands[1], out->address, &address)))
			out->pointer = address;
	} else if (raw->mnemonic == ZYDIS_MNEMONIC_MOV &&
		   operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		out->pointer = operands[1].imm.value.u;
	} else if (raw->mnemonic == ZYDIS_MNEMONIC_MOV) {
		out->is_indexed = is_indexed(&operands[1]);
	}
}

static uint16_t whole_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
		       ? ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
							  operand->reg.value)
		       : 0;
}

static void x86_find_registers(const ZydisDecodedOperand *operands, struct instruction *out)
{
	if (out->flow == FLOW_JUMP)
		out->jump_register = whole_register(&operands[0]);
	else if (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		out->result_register = whole_register(&operands[0]);
}

static bool decode_x86(bool is_64, struct bytes bytes, struct instruction *out)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction raw;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};

	ZydisDecoderInit(&decoder,
			 is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &raw, operands)))
		return false;
	out->size = raw.length;
	out->flow = x86_flow(&raw);
	out->is_unprobeable = x86_is_unprobeable(&raw);
	out->is_inert = out->flow == FLOW_NEXT && x86_is_inert(&raw, operands);
	out->is_padding = raw.mnemonic == ZYDIS_MNEMONIC_NOP;
	out->adds_registers = x86_adds_registers(raw.mnemonic, operands);
	out->enters_kernel =
		raw.meta.category == ZYDIS_CATEGORY_SYSCALL || raw.mnemonic == ZYDIS_MNEMONIC_INT;
	out->switches_stack = x86_switches_stack(raw.mnemonic, operands);
	x86_find_addresses(&raw, operands, out);
	x86_find_registers(operands, out);
	return true;
}
#else
static bool decode_x86(bool is_64, struct bytes bytes, struct instruction *out)
{
	return false;
}
#endif

/* The address that a signed count of instructions, in `width` bits from `shift`, leads to. */
static uint64_t arm64_target(uint64_t address, uint32_t word, unsigned shift, unsigned width)
{
	uint64_t count = word >> shift & ((1U << width) - 1), sign = 1ULL << (width - 1);

	return address + ((count ^ sign) - sign) * 4;
}

static void arm64_find_flow(uint32_t word, struct instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		out->target = arm64_target(out->address, word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		out->flow = FLOW_BRANCH; /* b.cond, cbz, cbnz */
		out->target = arm64_target(out->address, word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		out->flow = FLOW_BRANCH;
		out->target = arm64_target(out->address, word, 5, 14);
	} else if ((word & 0xfe800000) == 0xd6000000) { /* br, blr, ret */
		static const enum flow flows[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP};

		out->flow = flows[word >> 21 & 3];
		out->is_unprobeable = word & 0x800; /* with pointer authentication */
	} else if ((word & 0xffe0001f) == 0xd4200000 || !(word >> 16)) { /* brk, udf */
		out->flow = FLOW_STOP;
		out->is_unprobeable = true;
	}
}

static bool decode_arm64(struct bytes bytes, struct instruction *out)
{
	if (bytes.size < 4 || out->address % 4)
		return false;
	uint32_t word = load_uint(bytes.data, 4, false);
	bool is_exclusive = (word & 0x3f800000) == 0x08000000;
	unsigned source = word >> 5 & 31;

	out->size = 4;
	/* True of the additions and loads that matter to a jump. */
	out->result_register = 1 + (word & 31);
	out->jump_register = 1 + source;
	out->is_indexed = (word & 0xffe00c00) == 0xf8600800; /* ldr x, [x, x] */
	out->is_padding = out->is_inert = word == 0xd503201f;
	out->adds_registers = (word & 0xff000000) == 0x8b000000;
	out->enters_kernel = (word & 0xffe0001f) == 0xd4000001;
	out->is_unprobeable = is_exclusive || out->enters_kernel;
	/* mov sp, from neither the frame pointer nor sp */
	out->switches_stack = (word & 0xfffffc1f) == 0x9100001f && source != 29 && source != 31;
	arm64_find_flow(word, out);
	return true;
}

bool can_decode(unsigned machine)
{
	return machine == EM_AARCH64 ||
	       (HAVE_DECODER && (machine == EM_X86_64 || machine == EM_386));
}

bool decode_instruction(unsigned machine, struct bytes bytes, uint64_t address,
			struct instruction *out)
{
	*out = (struct instruction){.address = address};
	if (machine == EM_AARCH64)
		return decode_arm64(bytes, out);
	return can_decode(machine) && decode_x86(machine == EM_X86_64, bytes, out);
}
