#include "symbols/user/return_address.h"

#include "base/map.h"
#include "base/patterns.h"
#include "symbols/user/function_body.h"
#include "symbols/user/imports.h"

#define MOST_INSTRUCTIONS 20000

bool needs_its_return_address(const char *symbol)
{
	static const char *const names[] = {"_start",
					    "*setjmp*",
					    "*longjmp*",
					    "*vfork",
					    "*clone",
					    "*clone3",
					    "*[gs]etcontext",
					    "*swapcontext",
					    "*start_context",
					    "*_fcontext",
					    "__restore*",
					    "_dl_*",
					    "*mcount*",
					    "__fentry__",
					    "_Unwind_*",
					    "__x86*_thunk*",
					    NULL};

	return matches_any(symbol, names);
}

static bool unwinds_or_loads(const char *symbol)
{
	static const char *const names[] = {"_Unwind_*",
					    "__cxa_throw",
					    "__g??_personality_*",
					    "rust_*",
					    "*swapcontext",
					    "*setcontext",
					    "*makecontext",
					    "pthread_cancel",
					    "pthread_exit",
					    "thrd_exit",
					    "dlopen",
					    "dlmopen",
					    "dlsym",
					    "dlvsym",
					    "backtrace",
					    "sigaltstack",
					    NULL};

	return matches_any(symbol, names);
}

static bool is_c_library(const char *name)
{
	static const char *const names[] = {"libc.so*",  "libm.so*",  "libpthread.so*", "librt.so*",
					    "libdl.so*", "ld-linux*", "libc.musl-*",    NULL};

	return matches_any(name, names);
}

/* These neither throw, call back, nor act on a thread's cancellation. */
static bool is_harmless_import(const char *symbol)
{
	static const char *const names[] = {"memchr",
					    "memcmp",
					    "memcpy",
					    "memmove",
					    "memset",
					    "bcmp",
					    "strlen",
					    "strnlen",
					    "strcmp",
					    "strncmp",
					    "strchr",
					    "strrchr",
					    "strcpy",
					    "strncpy",
					    "strstr",
					    "strdup",
					    "strto[dfl]",
					    "strtol[dl]",
					    "strtoul",
					    "strtoull",
					    "ato[fil]",
					    "memalign",
					    "aligned_alloc",
					    "malloc",
					    "calloc",
					    "realloc",
					    "free",
					    "_Zd[la]Pv*",
					    "abort",
					    "__assert_fail",
					    "__stack_chk_fail",
					    "__errno_location",
					    "clock_gettime",
					    "pthread_mutex_lock",
					    "pthread_mutex_unlock",
					    NULL};

	return symbol && matches_any(symbol, names);
}

/* These are harmless too, but for a thread that is cancelled while it waits in one. */
static bool is_waiting_import(const char *symbol)
{
	static const char *const names[] = {
		"sleep",   "usleep", "nanosleep",    "clock_nanosleep", "open",
		"open64",  "close",  "read",         "write",           "pread",
		"pread64", "pwrite", "pwrite64",     "fsync",           "fdatasync",
		"send",    "recv",   "poll",         "epoll_wait",      "puts",
		"putchar", "printf", "__printf_chk", "sem_wait",        "pthread_cond_wait",
		NULL};

	return symbol && matches_any(symbol, names);
}

static bool is_the_c_library(struct elf_file *file)
{
	CLEANUP(strings_free) struct strings names = {0};

	return imports_dynamic_strings(file, DT_SONAME, &names) && names.count &&
	       is_c_library(names.items[0]);
}

static bool is_program(struct elf_file *file)
{
	CLEANUP(strings_free) struct strings names = {0};
	GElf_Phdr segment;

	if (elf_file_header(file)->e_type == ET_EXEC)
		return true;
	/* The C library can be run as a program too. */
	if (!imports_dynamic_strings(file, DT_SONAME, &names) || names.count)
		return false;
	for (int i = 0; gelf_getphdr(elf_file_elf(file), i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return false;
}

static bool uses_only_plain_c(struct elf_file *file)
{
	CLEANUP(strings_free) struct strings libraries = {0};
	CLEANUP(strings_free) struct strings imports = {0};
	struct elf_symbols symbols = elf_file_symbols(file);

	/* A static program may have anything linked in, and stripped of its name. */
	if (!imports_dynamic_strings(file, DT_NEEDED, &libraries) || !libraries.count ||
	    !imports_list(file, &imports) ||
	    elf_find_section(elf_file_elf(file), ".gcc_except_table"))
		return false;
	array_each (library, &libraries)
		if (!is_c_library(*library))
			return false;
	array_each (import, &imports)
		if (unwinds_or_loads(*import))
			return false;
	for (size_t i = 0; i < symbols.count; i++)
		if (unwinds_or_loads(symbols.items[i].name))
			return false;
	return true;
}

static bool has_own_coroutines(struct code *code)
{
	Elf_Scn *text = elf_find_section(elf_file_elf(code->file), ".text");
	GElf_Shdr header;
	struct instruction instruction;

	if (!text || !gelf_getshdr(text, &header))
		return true;
	for (uint64_t at = 0; can_decode(code->machine) && at < header.sh_size;
	     at += instruction.size)
		if (!code_decode(code, header.sh_addr + at, &instruction) ||
		    instruction.switches_stack)
			return true;
	return false;
}

bool is_plain_c_program(struct code *code)
{
	return !code->is_go && is_program(code->file) && uses_only_plain_c(code->file) &&
	       !has_own_coroutines(code);
}

static bool cancels_no_thread(struct elf_file *file)
{
	CLEANUP(strings_free) struct strings imports = {0};

	return is_program(file) && imports_list(file, &imports) &&
	       !strings_contain(&imports, "pthread_cancel");
}

struct walk {
	struct code *code;
	bool is_in_c_library;
	struct addresses pending;
	struct map seen;
};

static bool follow_transfer(struct walk *walk, const struct instruction *instruction)
{
	if (instruction->target)
		return array_add(&walk->pending, instruction->target);

	struct elf_file *file = walk->code->file;
	const char *import = instruction->slot ? import_at_slot(file, instruction->slot) : NULL;

	return is_harmless_import(import) || (is_waiting_import(import) && cancels_no_thread(file));
}

/* Checks the run of instructions from `address`, and queues the places that it leads to. */
static bool check_run(struct walk *walk, uint64_t address)
{
	const struct elf_symbol *symbol = elf_file_symbol_at(walk->code->file, address);
	struct instruction instruction;

	if (symbol && needs_its_return_address(symbol->name))
		return false;
	if (symbol && walk->is_in_c_library && is_harmless_import(symbol->name))
		return true;
	for (; !map_get(&walk->seen, address); address += instruction.size) {
		if (walk->seen.count == MOST_INSTRUCTIONS || !map_put(&walk->seen, address, walk) ||
		    !code_decode(walk->code, address, &instruction) || instruction.enters_kernel ||
		    instruction.switches_stack)
			return false;
		if (instruction.flow >= FLOW_RETURN)
			break;
		if (instruction.flow != FLOW_NEXT && !follow_transfer(walk, &instruction))
			return false;
		if (instruction.flow == FLOW_JUMP)
			break;
	}
	return true;
}

bool is_self_contained(struct code *code, uint64_t function)
{
	struct walk walk = {code, is_the_c_library(code->file)};
	bool ok = !code->is_go && array_add(&walk.pending, function);

	while (ok && walk.pending.count)
		ok = check_run(&walk, walk.pending.items[--walk.pending.count]);
	array_free(&walk.pending);
	map_free(&walk.seen);
	return ok;
}
