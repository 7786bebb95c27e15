/* The events that the kernel prints with code of their own. */
#include "sample.h"

#define IP FIELD("unsigned long ip", 8, 8, 0)
#define GRAPH FIELD("unsigned long func", 8, 8, 0) FIELD("int depth", 16, 4, 1)
#define SYSCALL FIELD("int __syscall_nr", 8, 4, 1)
#define BPRINT IP FIELD("const char * fmt", 16, 8, 0) FIELD("u32 buf[]", 24, 0, 0)

struct event {
	const char *system, *name, *fields, *print;
	uint64_t words[12]; /* from offset 8 on */
	uint32_t size;      /* of the record, if not all of them */
	const char *printk; /* the string at address 1 */
	const struct probe_note *probe;
};

#define SHOWS(expected, ...) check_event((struct event){__VA_ARGS__}, expected, __LINE__)

static void check_event(struct event event, const char *expected, unsigned line)
{
	CLEANUP(meta_free) struct meta meta = {0};
	struct sample sample = {.abi = LITTLE_64};
	const struct format *format = add_event(&meta, LITTLE_64, event.system, event.name,
						event.fields, event.print ?: "\"unused\"");
	struct record record = sample_record(&sample, format->id);

	add_symbols(&meta);
	for (size_t i = 0; i < COUNT_OF(event.words); i++)
		put(&sample, 8 + 8 * i, 8, event.words[i]);
	if (event.size)
		record.size = event.size;
	REQUIRE(!event.printk || meta_set_printk(&meta, 1, bytes_of(event.printk)));
	REQUIRE(!event.probe || meta_set_probe(&meta, format->id, event.probe));

	AUTO(free) char *text = print_record(&meta, format, record, true);

	check_text(text, expected, __FILE__, line);
}

static void system_calls(void)
{
	SHOWS("sys_getppid()", "syscalls", "sys_enter_getppid", SYSCALL);
	SHOWS("sys_dup2(oldfd: ffffff9c, newfd: 3)", "syscalls", "sys_enter_dup2",
	      SYSCALL FIELD("unsigned int oldfd", 16, 8, 0) FIELD("unsigned int newfd", 24, 8, 0),
	      .words = {33, 0xffffff9c, 3});
	SHOWS("sys_dup2 -> 0xfffffffffffffff7", "syscalls", "sys_exit_dup2",
	      SYSCALL FIELD("long ret", 16, 8, 1), .words = {33, -9});
}

static void functions(void)
{
	const char *fields = IP FIELD("unsigned long parent_ip", 16, 8, 0);
	const char *exit = GRAPH FIELD("u64 calltime", 24, 8, 0) FIELD("u64 rettime", 32, 8, 0);

	SHOWS("first <-second", "ftrace", "function", fields,
	      .words = {FUNCTION_AT, FUNCTION_AT + 0x44});
	SHOWS("0x00001234", "ftrace", "function", fields, .words = {0x1234});
	SHOWS("              |      first() {", "ftrace", "funcgraph_entry", GRAPH,
	      .words = {FUNCTION_AT, 2});
	SHOWS("    12.005 us |      } /* first */", "ftrace", "funcgraph_exit", exit,
	      .words = {FUNCTION_AT, 2, 1000, 13005});
	SHOWS("         ? us |  } /* first */", "ftrace", "funcgraph_exit", exit,
	      .words = {FUNCTION_AT, 0, 1000, 13005}, .size = 36);
}

static void stacks(void)
{
	SHOWS("<stack trace>\n => first\n => [FTRACE TRAMPOLINE]\n => ext4_sync", "ftrace",
	      "kernel_stack",
	      FIELD("int size", 8, 4, 1) FIELD("unsigned long caller[8]", 16, 64, 0),
	      .words = {3, FUNCTION_AT, INT32_MAX, MODULE_AT, FUNCTION_AT});
	SHOWS("<user stack trace>\n =>  <00007f0000001234>", "ftrace", "user_stack",
	      FIELD("unsigned long caller[8]", 16, 64, 0), .words = {0, 0x7f0000001234});
}

static void own_stacks_name_their_frames(void)
{
	SHOWS("sample: cut=1\n => first ([kernel])\n => ext4_sync ([ext4])\n => ...", "ktr",
	      "sample", FIELD("__data_loc u64[] kernel", 8, 4, 0) FIELD("u8 cut", 12, 1, 0),
	      "\"cut=%u kernel=%s\", REC->cut, __print_dynamic_array(kernel, 8)",
	      {1ULL << 32 | 16 << 16 | 16, FUNCTION_AT, MODULE_AT});
}

static void messages(void)
{
	const char *marker = IP FIELD("char buf[]", 16, 0, 0);

	SHOWS("first: hi", "ftrace", "print", marker, .words = {FUNCTION_AT, 0x0a6968});
	SHOWS("print: hi", "ftrace", "print", marker, .words = {0x1234, 0x0a6968});
	SHOWS("first: 100%d", "ftrace", "bputs", IP FIELD("const char * str", 16, 8, 0),
	      .words = {FUNCTION_AT, 1}, .printk = "100%d\n");
	SHOWS("first: (no format at 0x2) 07 00 00 00", "ftrace", "bprint", BPRINT,
	      .words = {FUNCTION_AT, 2, 7}, .size = 28);
}

static void packed_arguments_keep_their_alignment(void)
{
	SHOWS("first: x -2 ab 1122334455667788", "ftrace", "bprint", BPRINT,
	      .words = {FUNCTION_AT, 1, 0x00006261fffe0078, 0x1122334455667788},
	      .printk = "%c %hd %s %llx\n");
	SHOWS("first: -1 200000001   7", "ftrace", "bprint", BPRINT,
	      .words = {FUNCTION_AT, 1, 0x00000001ffffffff, 0x0000000300000002, 7},
	      .printk = "%d %lx %*u");
	SHOWS("first: second 1.2.3.4", "ftrace", "bprint", BPRINT,
	      .words = {FUNCTION_AT, 1, FUNCTION_AT + 0x40, 0x00342e332e322e31},
	      .printk = "%ps %pI4");
	SHOWS("first: 5 ? ?", "ftrace", "bprint", BPRINT,
	      .words = {FUNCTION_AT, 1, 0x6161616100000005}, .size = 32, .printk = "%d %s %d");
}

static void probes(void)
{
	const char *entry = FIELD("unsigned long __probe_ip", 8, 8, 0)
		FIELD("__data_loc char[] s", 16, 4, 1) FIELD("u64 __ktr_sp", 24, 8, 0);
	const char *entry_print = "\"(%lx) s=\\\"%s\\\" __ktr_sp=0x%Lx\", REC->__probe_ip, "
				  "__get_str(s), REC->__ktr_sp";
	const char *back = FIELD("unsigned long __probe_func", 8, 8, 0)
		FIELD("unsigned long __probe_ret_ip", 16, 8, 0) FIELD("u64 __ktr_sp", 24, 8, 0)
			FIELD("s32 ret", 32, 4, 1);
	const char *back_print = "\"(%lx <- %lx) __ktr_sp=0x%Lx ret=%d\", REC->__probe_func, "
				 "REC->__probe_ret_ip, REC->__ktr_sp, REC->ret";
	const struct probe_note note = {.is_user = true, .function = "ns::parse"};

	SHOWS("p: (first+0x0/0x40) s=\"hi\"", "g", "p", entry, entry_print,
	      {FUNCTION_AT, 3 << 16 | 32, 9, 0x6968});
	SHOWS("p: (0x401000) s=(fault)", "g", "p", entry, entry_print, {0x401000, 32, 9});
	SHOWS("p: (ns::parse) s=\"\"", "g", "p", entry, entry_print, {0x401000, 1 << 16 | 32, 9},
	      .probe = &note);
	SHOWS("r: (second+0x4/0x20 <- first) ret=-2", "g", "r", back, back_print,
	      {FUNCTION_AT, FUNCTION_AT + 0x44, 9, -2});
	SHOWS("r: (0x402000 <- ns::parse) ret=1", "g", "r", back, back_print,
	      {0x401000, 0x402000, 9, 1}, .probe = &note);
}

static void a_short_record_shows_what_it_lacks(void)
{
	SHOWS("e: a=1 b=? c=", "g", "e",
	      FIELD("int a", 8, 4, 1) FIELD("int b", 12, 4, 1) FIELD("char c[16]", 16, 16, 0),
	      "\"a=%d b=%d c=%s\", REC->a, REC->b, REC->c", {0x200000001, 0x61}, .size = 12);
}

const struct test_case cases[] = {
	CASE(system_calls),
	CASE(functions),
	CASE(stacks),
	CASE(own_stacks_name_their_frames),
	CASE(messages),
	CASE(packed_arguments_keep_their_alignment),
	CASE(probes),
	CASE(a_short_record_shows_what_it_lacks),
	{0},
};
