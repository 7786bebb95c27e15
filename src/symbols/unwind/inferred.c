/*
 * Follows the stack pointer through the code: on to a return, or else from the function's entry.
 * The ABI aligns the stack at each call, which exposes a path that began in mid-function, or ran
 * past a call that never returns.
 */
#include "symbols/unwind/inferred.h"

#include "base/map.h"
#include "symbols/addresses.h"
#include "symbols/unwind/stack_effect.h"

#define WORD 8
#define CALL_ALIGNMENT 16
#define LONGEST_WALK 8192 /* instructions */
/* Decoding that starts anywhere falls in with the real instructions within so many bytes. */
#define RUN_UP 128
#define FARTHEST_ENTRY 4096
#define MOST_ENTRIES_TRIED 32
/* The unwinder waits meanwhile, and sorting a larger table takes too long. */
#define LARGEST_SYMTAB (256 << 10)
#define NO_CALL (-1)

/* Values are relative to the two pointers at the start of the walk. */
struct path {
	uint64_t at;
	struct pointer_value sp, fp;
	struct pointer_value pushed_fp; /* where the walk saved the first frame pointer */
	struct pointer_value popped_fp; /* where it took one from that it had not saved */
	int call_phase;                 /* of the stack pointer at its calls, or NO_CALL */
};

struct walk {
	struct code *code;
	struct extent within;
	ARRAY(struct path) paths; /* breadth first */
	size_t next;
	struct map seen;
};

static const struct pointer_value nowhere = {POINTER_UNKNOWN};

static bool is_same(struct pointer_value a, struct pointer_value b)
{
	return a.base != POINTER_UNKNOWN && a.base == b.base && a.offset == b.offset;
}

static struct pointer_value value_on(const struct path *path, struct pointer_value effect)
{
	if (effect.base > POINTER_FP)
		return effect;
	struct pointer_value value = effect.base == POINTER_SP ? path->sp : path->fp;

	return (struct pointer_value){value.base, value.offset + effect.offset};
}

static void apply(struct path *path, const struct stack_effect *effect)
{
	static const struct pointer_value first_fp = {POINTER_FP};
	struct pointer_value sp = value_on(path, effect->sp), below = {sp.base, sp.offset - WORD};

	if (effect->pushes_fp && is_same(path->fp, first_fp) &&
	    path->pushed_fp.base == POINTER_UNKNOWN)
		path->pushed_fp = sp;
	path->fp = effect->pops_fp ? nowhere : value_on(path, effect->fp);
	path->sp = sp;
	if (effect->pops_fp && is_same(below, path->pushed_fp)) {
		path->fp = first_fp;
		path->pushed_fp = nowhere;
	} else if (effect->pops_fp) {
		path->popped_fp = below;
	}
}

static void add_path(struct walk *walk, struct path path, uint64_t at)
{
	path.at = at;
	if (extent_holds(walk->within, at) && walk->paths.count < LONGEST_WALK &&
	    !map_get(&walk->seen, at) && map_put(&walk->seen, at, walk))
		(void)array_add(&walk->paths, path);
}

static void walk_begin(struct walk *walk, uint64_t at)
{
	add_path(walk, (struct path){0, {POINTER_SP}, {POINTER_FP}, nowhere, nowhere, NO_CALL}, at);
}

static void walk_free(struct walk *walk)
{
	array_free(&walk->paths);
	map_free(&walk->seen);
}

static int phase_of(int64_t offset)
{
	return (int)((uint64_t)offset % CALL_ALIGNMENT);
}

/* False if this call cannot be in the same function as those before it. */
static bool note_call(struct path *path)
{
	int before = path->call_phase;

	if (path->sp.base == POINTER_SP)
		path->call_phase = phase_of(path->sp.offset);
	return before == NO_CALL || before == path->call_phase;
}

/* Gives the next instruction, with the state before it. False when there is none. */
static bool walk_next(struct walk *walk, struct path *path, struct instruction *is)
{
	struct stack_effect effect;

	do {
		if (walk->next == walk->paths.count)
			return false;
		*path = walk->paths.items[walk->next++];
	} while (!code_decode(walk->code, path->at, is) ||
		 !decode_stack_effect(code_bytes(walk->code, path->at), &effect));
	struct path after = *path;

	apply(&after, &effect);
	if (is->flow < FLOW_JUMP && (is->flow != FLOW_CALL || note_call(&after)))
		add_path(walk, after, path->at + is->size);
	if (is->target && (is->flow == FLOW_BRANCH || is->flow == FLOW_JUMP))
		add_path(walk, after, is->target);
	return true;
}

/* `fp_offset` is where the caller's frame pointer is, from the frame address; 0 if untouched. */
static bool fill(struct rule *rule, struct pointer_value frame, int64_t fp_offset)
{
	const struct machine *machine = &machine_x86_64;

	if (frame.base > POINTER_FP || frame.offset < WORD || frame.offset > INT32_MAX ||
	    fp_offset > 0 || fp_offset < INT32_MIN)
		return false;
	rule->frame_address.kind = RECIPE_REGISTER;
	rule->frame_address.base = frame.base == POINTER_SP ? machine->sp : machine->fp;
	rule->frame_address.offset = (int32_t)frame.offset;
	rule->return_address.offset = -WORD;
	rule->restore_count = !!fp_offset;
	rule->restores[0].target = machine->fp;
	rule->restores[0].offset = (int32_t)fp_offset;
	rule->has_record =
		frame.base == POINTER_FP && frame.offset == 2 * WORD && fp_offset == -2 * WORD;
	rule->record_offset = rule->has_record ? -2 * WORD : 0;
	return true;
}

static bool fill_at_return(struct rule *rule, const struct path *path)
{
	struct pointer_value frame = {path->sp.base, path->sp.offset + WORD};

	if (frame.base == POINTER_SP && path->call_phase != NO_CALL &&
	    path->call_phase != phase_of(frame.offset))
		return false;
	if (path->popped_fp.base == POINTER_UNKNOWN)
		return is_same(path->fp, (struct pointer_value){POINTER_FP}) &&
		       fill(rule, frame, 0);
	return path->popped_fp.base == frame.base &&
	       fill(rule, frame, path->popped_fp.offset - frame.offset);
}

static bool infer_by_return(struct code *code, uint64_t start, struct rule *rule)
{
	CLEANUP(walk_free) struct walk walk = {code, {0, UINT64_MAX}};
	struct instruction is;
	struct path path;

	for (walk_begin(&walk, start); walk_next(&walk, &path, &is);)
		if (is.flow == FLOW_RETURN && fill_at_return(rule, &path))
			return true;
	return false;
}

static bool is_in_bounds(const struct path *path)
{
	return path->sp.base == POINTER_SP && path->sp.offset <= 0;
}

/* A thread's first function clears the frame pointer, and has no caller's to save. */
static bool starts_thread(const struct path *path)
{
	return path->fp.base == POINTER_ZERO && path->pushed_fp.base == POINTER_UNKNOWN &&
	       (path->sp.base == POINTER_UNKNOWN || path->sp.offset == WORD);
}

static bool fill_from_entry(struct rule *rule, const struct path *path)
{
	int64_t fp_offset = path->pushed_fp.base == POINTER_SP ? path->pushed_fp.offset - WORD : 0;
	struct pointer_value by_fp = {POINTER_FP, WORD - path->fp.offset};
	struct pointer_value by_sp = {POINTER_SP, WORD - path->sp.offset};

	if (is_same(path->fp, path->pushed_fp))
		return fill(rule, by_fp, fp_offset);
	return is_in_bounds(path) && fill(rule, by_sp, fp_offset);
}

/* An entry that no symbol vouches for must explain the alignment at a call. */
static bool infer_by_entry(struct code *code, struct extent function, bool is_certain,
			   uint64_t address, struct rule *rule)
{
	CLEANUP(walk_free) struct walk walk = {code, function};
	struct instruction is;
	struct path path;

	for (walk_begin(&walk, function.start); walk_next(&walk, &path, &is);) {
		if (address - is.address >= is.size)
			continue;
		if (is.flow == FLOW_CALL && starts_thread(&path)) {
			fill(rule, (struct pointer_value){POINTER_SP, WORD}, 0);
			return rule->is_outermost = true;
		}
		bool is_aligned = is.flow == FLOW_CALL && is_in_bounds(&path) &&
				  phase_of(path.sp.offset) == WORD && note_call(&path);

		return (is_certain || is_aligned) && fill_from_entry(rule, &path);
	}
	return false;
}

/* Gives the instruction that holds the address, and before it those that may be entries. */
static uint64_t decode_up_to(struct code *code, uint64_t address, uint64_t distance,
			     struct addresses *entries)
{
	uint64_t at = address - MIN(address, distance);
	bool is_reached = true; /* from the instruction before */
	struct instruction is;

	while (at <= address) {
		if (!code_decode(code, at, &is)) {
			at++;
			is_reached = false;
			continue;
		}
		if (entries && !is_reached && !is.is_padding)
			(void)array_add(entries, at);
		if (address - at < is.size)
			return at;
		is_reached = is.flow < FLOW_JUMP && !is.is_padding;
		at += is.size;
	}
	return 0;
}

static bool infer_by_likely_entries(struct code *code, uint64_t address, struct rule *rule)
{
	struct addresses entries = {0};
	bool found = false;

	decode_up_to(code, address, FARTHEST_ENTRY, &entries);
	for (size_t i = 0; !found && i < MIN(entries.count, MOST_ENTRIES_TRIED); i++) {
		struct extent function = {entries.items[entries.count - 1 - i], 2 * FARTHEST_ENTRY};

		found = infer_by_entry(code, function, false, address, rule);
	}
	array_free(&entries);
	return found;
}

static bool has_few_symbols(struct elf_file *file)
{
	Elf *elf = elf_file_elf(file);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_size > LARGEST_SYMTAB &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			return false;
	return true;
}

static bool infer(struct code *code, uint64_t address, struct rule *rule)
{
	uint64_t start = decode_up_to(code, address, RUN_UP, NULL);

	if (start && infer_by_return(code, start, rule))
		return true;
	const struct elf_symbol *symbol =
		has_few_symbols(code->file) ? elf_file_symbol_at(code->file, address) : NULL;

	if (!symbol || !symbol->size || is_cold_part(symbol->name))
		return infer_by_likely_entries(code, address, rule);
	return infer_by_entry(code, (struct extent){symbol->address, symbol->size}, true, address,
			      rule);
}

const struct rule *infer_rule(struct code *code, uint64_t address, struct intern *rules)
{
	if (!HAVE_DECODER || code->machine != EM_X86_64)
		return NULL;
	AUTO(free) struct rule *rule = rule_new();

	if (!rule || !infer(code, address, rule))
		return NULL;
	rule->is_inferred = true;
	return rule_keep(rule, rules);
}
