#include "symbols/unwind/stack_effect.h"

#include "config.h"

#if HAVE_DECODER
#include <Zydis/Zydis.h>

static const struct pointer_value unknown = {POINTER_UNKNOWN};

static enum pointer pointer_in(ZydisRegister name)
{
	return name == ZYDIS_REGISTER_RSP   ? POINTER_SP
	       : name == ZYDIS_REGISTER_RBP ? POINTER_FP
					    : POINTER_UNKNOWN;
}

static enum pointer whole_pointer(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? pointer_in(operand->reg.value)
							    : POINTER_UNKNOWN;
}

static enum pointer written_pointer(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return POINTER_UNKNOWN;
	return pointer_in(
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));
}

/* What it leaves in its first operand. */
static struct pointer_value result_of(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
	const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
	bool is_constant = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	if (mnemonic == ZYDIS_MNEMONIC_XOR && from->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    from->reg.value == to->reg.value && to->size >= 32)
		return (struct pointer_value){POINTER_ZERO};
	if (whole_pointer(to) == POINTER_UNKNOWN)
		return unknown;
	if (mnemonic == ZYDIS_MNEMONIC_ADD && is_constant)
		return (struct pointer_value){whole_pointer(to), from->imm.value.s};
	if (mnemonic == ZYDIS_MNEMONIC_SUB && is_constant)
		return (struct pointer_value){whole_pointer(to), -from->imm.value.s};
	if (mnemonic == ZYDIS_MNEMONIC_MOV)
		return (struct pointer_value){whole_pointer(from)};
	if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.index == ZYDIS_REGISTER_NONE)
		return (struct pointer_value){pointer_in(from->mem.base), from->mem.disp.value};
	return unknown;
}

static void note_writes(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operands,
			struct stack_effect *effect)
{
	for (size_t i = 0; i < raw->operand_count; i++) {
		enum pointer written = written_pointer(&operands[i]);

		if (written != POINTER_UNKNOWN)
			*(written == POINTER_SP ? &effect->sp : &effect->fp) =
				i ? unknown : result_of(raw->mnemonic, operands);
	}
}

bool decode_stack_effect(struct bytes bytes, struct stack_effect *effect)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
	ZydisDecodedInstruction raw;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &raw, operands)))
		return false;
	enum pointer first = whole_pointer(&operands[0]);

	*effect = (struct stack_effect){{POINTER_SP}, {POINTER_FP}};
	if (raw.mnemonic == ZYDIS_MNEMONIC_PUSH || raw.mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
		effect->sp.offset = -raw.operand_width / 8;
		effect->pushes_fp = first == POINTER_FP;
	} else if ((raw.mnemonic == ZYDIS_MNEMONIC_POP && first != POINTER_SP) ||
		   raw.mnemonic == ZYDIS_MNEMONIC_POPFQ) {
		effect->sp.offset = raw.operand_width / 8;
		effect->pops_fp = first == POINTER_FP;
	} else if (raw.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		effect->sp = (struct pointer_value){POINTER_FP, 8};
		effect->pops_fp = true;
	} else if (raw.mnemonic != ZYDIS_MNEMONIC_CALL && raw.mnemonic != ZYDIS_MNEMONIC_RET) {
		note_writes(&raw, operands, effect);
	}
	return true;
}
#else
bool decode_stack_effect(struct bytes bytes, struct stack_effect *effect)
{
	return false;
}
#endif
