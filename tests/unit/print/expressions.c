/* Print formats against known answers: the C compiler's, libc's, and the kernel's documentation. */
#include <arpa/inet.h>
#include <stdarg.h>

#include "file/constants.h"
#include "sample.h"

static void check_print(const struct sample *sample, const char *print, const char *expected,
			unsigned line)
{
	AUTO(free) char *text = print_sample(sample, print);

	check_text(text, expected, __FILE__, line);
}

#define PRINTS_OF(sample, expected, ...) check_print(sample, #__VA_ARGS__, expected, __LINE__)
#define PRINTS(expected, ...) check_usual(#__VA_ARGS__, expected, __LINE__)

static void check_usual(const char *print, const char *expected, unsigned line)
{
	struct sample sample = sample_make(LITTLE_64);

	check_print(&sample, print, expected, line);
}

/* The compiler evaluates the very text that the printer is given. */
#define AS_IN_C(...) check_as_in_c(#__VA_ARGS__, __LINE__, __VA_ARGS__)

static PRINTF_LIKE(3) void check_as_in_c(const char *print, unsigned line, const char *format, ...)
{
	struct sample sample = sample_make((struct abi){HOST_IS_BIG_ENDIAN, sizeof(long)});
	char expected[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(expected, sizeof(expected), format, arguments);
	va_end(arguments);
	check_print(&sample, print, expected, line);
}

static const struct {
	int neg;
	unsigned big;
	uint8_t byte;
	int8_t tiny;
	uint16_t zero;
	unsigned long long wide;
} REC[] = {{-5, 0xfffffff0, 200, -2, 0, 0x123456789abcdef0}};

/* These are the corners of C that linters warn of. */
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wimplicit-fallthrough"
/* NOLINTBEGIN */
/* clang-format off */
static void integers_behave_as_in_c(void)
{
	AS_IN_C("%d %d %d", 1 + 2 * 3 - 4, 20 / 2 / 5, 1 << 2 + 1 | 1 ^ 3 & 6);
	AS_IN_C("%d %d %d", REC->neg / 2, REC->neg % 3, REC->neg >> 1);
	AS_IN_C("%u %u %u", REC->neg / 2U, REC->big >> 4, REC->big + 0x20);
	AS_IN_C("%d %d %d", REC->neg < REC->big, REC->neg < 1U, REC->neg < 1LL);
	AS_IN_C("%d %d %d %d", REC->neg <= -5, REC->neg >= -4, REC->neg > -6, REC->neg != -5);
	AS_IN_C("%d %d %d %d", REC->byte + REC->byte, ~REC->byte, -REC->tiny, !REC->zero);
	AS_IN_C("%lld %lld", (long long)REC->big + REC->neg, (long long)(REC->big + REC->neg));
	AS_IN_C("%llx %llx", (unsigned long long)REC->neg, (unsigned long long)(unsigned)REC->neg);
	AS_IN_C("%d %d %d", (signed char)REC->byte, (short)REC->wide, (unsigned short)REC->tiny);
	AS_IN_C("%d %d", (_Bool)(REC->wide & 0x1000), (typeof(REC->tiny))REC->big);
	AS_IN_C("%lld %lld %lld", -1U + 0LL, -0x80000000 + 0LL, -2147483648 + 0LL);
	AS_IN_C("%lu %llu %d", -1UL, REC->wide * REC->wide, 010 + 0x10 + 0b10);
	AS_IN_C("%lld", (long long)(REC->zero ? REC->big : REC->neg));
	AS_IN_C("%d %d", REC->zero ? 1 : REC->byte ? 2 : 3, REC->neg ?: 7);
	AS_IN_C("%d %d", REC->zero && 5 / REC->zero, REC->byte || 5 / REC->zero);
	AS_IN_C("%zu %zu %zu %zu", sizeof(long), sizeof(REC->byte), sizeof "abc", sizeof(int *));
	AS_IN_C("%c%c%c %d %d", 'a', REC->neg < 0 ? '\'' : '+', '\x41', '\n', '\101');
	AS_IN_C("%d" " %s", (REC)->neg + ((REC))->tiny, "a\tb" "\"c\"");
}

static void conversions_behave_as_in_libc(void)
{
	AS_IN_C("%5d|%-5d|%05d|%+d|% d|%.3d|%6.3d", REC->neg, REC->neg, REC->neg, 4, 4, REC->neg, 7);
	AS_IN_C("%x|%X|%#x|%#010x|%o|%#o", REC->big, REC->big, 255, 255, 8, 8);
	AS_IN_C("%hhx|%hx|%hhd|%hu|%u|%i", REC->neg, REC->neg, REC->byte, REC->neg, REC->neg, REC->big);
	AS_IN_C("%*d|%-*d|%*d|%0*llx", 4, 1, 4, 2, -4, 3, 18, REC->wide);
	AS_IN_C("%6s|%-6s|%.2s|%.*s|%3c|100%%", "abc", "abc", "abc", 1, "abc", 'x');
	AS_IN_C("%lld %llu", -9223372036854775807LL - 1, 18446744073709551615ULL);
}

static void statements_behave_as_in_c(void)
{
	AS_IN_C("%d", ({ int x = (REC->byte); int y = (128); ((x) < (y) ? (x) : (y)); }));
	AS_IN_C("%d", ({ signed char c = REC->byte; c = c - 1; c; }));
	AS_IN_C("%s", ({ char *s; switch (REC->neg) { case 1: s = "one"; break; case -5: s = "mine"; break; default: s = "other"; } s; }));
	AS_IN_C("%s", ({ char *s; switch (REC->byte) { case 1: s = "one"; break; default: s = "other"; } s; }));
	AS_IN_C("%d", ({ int n = 0; switch (REC->zero) { case 0: switch (REC->tiny) { case -2: n = 10; break; } case 1: n = n + 1; break; case 2: n = 99; } n; }));
}
/* NOLINTEND */

static void the_kernel_differs_from_libc(void)
{
	PRINTS("0x0 0 00000007", "%#x %.0d %08.3d", 0, 0, 7);
	PRINTS("0000000000000000 ffffffff83000000 (null)", "%p %px %s", (void *)0, REC->why, (void *)0);
	PRINTS("1311768467463790320", "%Lu\n", REC->wide);
}

static void strings_come_from_every_place(void)
{
	PRINTS("fullname /bin/sh rel", "%s %s %s", REC->name, __get_str(path), __get_rel_str(near));
	PRINTS("Start context switch", "%s", REC->why);
	PRINTS("0xffffffff81000010", "%s", (char *)REC->ip);
	PRINTS("name sh u", "%s %s %c", &REC->name[4], __get_str(path) + 5, REC->name[1]);
	PRINTS("/bin/sh", "%s", __get_str(path) ? __get_str(path) : "none");
	PRINTS("first+0x18/0x40", "%pS", (u32 *)REC->ip + 2);
	PRINTS("yes", "%s", __get_str(path)[0] ? "yes" : "no");
	PRINTS("8 48879 28", "%u %u %zu", __get_dynamic_array_len(list), ((u32 *)__get_dynamic_array(list))[1], sizeof(REC->data));
}

static void tables_name_values(void)
{
	PRINTS("B|C|0x80", "%s", __print_flags(REC->byte, "|", {1, "A"}, {8, "B"}, {0x48, "BC"}, {0x40, "C"}));
	PRINTS("[]", "[%s]", __print_flags(REC->zero, "|", {0, "NONE"}, {1, "A"}));
	PRINTS("0xc8", "%s", __print_flags(REC->byte, "|", {0, ((void *)0)}, {8, "past the end"}));
	PRINTS("EIO   |", "%-6s|", __print_symbolic(REC->neg, {UNRESOLVED, "X"}, {-5, "EIO"}, { }));
	PRINTS("0xfffffff0", "%s", __print_symbolic(REC->big, {-16, "sign-extended"}));
	PRINTS("HI", "%s", __print_symbolic(REC->zero, {TIMER_SOFTIRQ, "TIMER"}, {HI_SOFTIRQ, "HI"}));
	PRINTS("a1 a2 a3 a1a2", "%s %s", __print_hex(REC->data, 3), __print_hex_str(REC->data, 2));
	PRINTS("{0xa,0xbeef}", "%s", __print_array(__get_dynamic_array(list), 1000, sizeof(u32)));
	PRINTS("{0xa,0x0,0xbeef,0x0}", "%s", __print_dynamic_array(list, 2));
}

static void byte_order_and_long_size_are_the_recorder_s(void)
{
	struct sample big = sample_make((struct abi){true, 8}), small = sample_make((struct abi){false, 4});

	PRINTS("00000001,0000002f", "%s", __get_cpumask(mask));
	PRINTS_OF(&big, "00000001,0000002f", "%s", __get_bitmask(mask));
	PRINTS_OF(&big, "-5 {0xa,0xbeef}", "%d %s", REC->neg, __print_dynamic_array(list, 4));
	PRINTS_OF(&small, "ffffffff 9abcdef0 00000001 4", "%llx %lx %p %zu", -1UL, REC->wide, 1, sizeof(long));
	PRINTS_OF(&small, "0x9abcdef0 0x123456789abcdef0", "%s %s", __print_symbolic(REC->wide), __print_symbolic_u64(REC->wide));
}

static void symbols_name_code_and_data(void)
{
	PRINTS("first first+0x10/0x40 first first+0x10/0x40", "%ps %pS %pf %pF", REC->ip, REC->ip, REC->ip, REC->ip);
	PRINTS("second+0x0/0x20 first+0x40/0x40", "%pS %pB", REC->ip + 0x30, REC->ip + 0x30);
	PRINTS("ext4_sync [ext4] ext4_sync+0x4/0x100 [ext4]", "%ps %pS", 0xffffffffc0000004, 0xffffffffc0000004);
	PRINTS("jiffies 0xffffffff82000001", "%ps %pB", 0xffffffff82000000, 0xffffffff82000001);
	PRINTS("0xffffffff82000008 0xffffffff81000060 0x0", "%ps %pS %ps", 0xffffffff82000008, REC->ip + 0x50, 0);
}

static void pointers_are_followed(void)
{
	struct sample sample = sample_make(LITTLE_64);

	PRINTS("161.162.163.164 164.163.162.161 010.000.000.000", "%pI4 %pI4h %pi4", REC->data, REC->data, __get_dynamic_array(list));
	PRINTS("255.255.255.240", "%pI4l", &REC->big);
	PRINTS("a1:a2:a3:a4:a5:a6 a6:a5:a4:a3:a2:a1 a1a2a3a4a5a6", "%pM %pMR %pm", REC->data, REC->data, REC->data);
	PRINTS("a1a2a3a4-a5a6-a7a8-a9aa-abacadaeafb0", "%pU", REC->data);
	PRINTS("A4A3A2A1-A6A5-A8A7-A9AA-ABACADAEAFB0", "%pUL", REC->data);
	PRINTS("a1a2:a3a4:a5a6:a7a8:a9aa:abac:adae:afb0", "%pI6", REC->data);
	PRINTS("a1 a2|a1:a2|a1-a2-a3|a1a2", "%*ph|%*phC|%3phD|%*phN", 2, REC->data, 2, REC->data, REC->data, 2, REC->data);
	PRINTS("0-3,5,32 01,0000002f", "%*pbl %*pb", 64, __get_dynamic_array(mask), 40, __get_dynamic_array(mask));
	PRINTS("0x123456789abcdef0", "%pad", &REC->wide);

	memcpy(sample.bytes + 56, (char[28]){2, 0, 0x1f, (char)0x90, 127, 0, 0, 1}, 28);
	PRINTS_OF(&sample, "127.0.0.1:8080 127.0.0.1", "%pISpc %pIS", REC->data, REC->data);
	memcpy(sample.bytes + 56, (char[28]){10, 0, 0, 80, [23] = 1, [24] = 3}, 28);
	PRINTS_OF(&sample, "[::1]:80 ::1 [::1]%3", "%pISpc %pISc %pISsc", REC->data, REC->data, REC->data);
}

static void the_unknown_spoils_only_itself(void)
{
	PRINTS("page=? order=200", "page=%p order=%d", ((struct page *)vmemmap_base) + (REC->wide), REC->byte);
	PRINTS("0000000000000000", "%p", REC->zero ? ((struct page *)vmemmap_base) + 1 : ((void *)0));
	PRINTS("jiffies_to_msecs(200) ms", "%u ms", jiffies_to_msecs(REC->byte));
	PRINTS("decode(72 65 6c 00, -5, ?)", "%s", decode(p, __get_rel_str(near), REC->neg, jiffies));
	PRINTS("? ? 1", "%d %s %d", REC->absent, ({ while (1) { f(1, 2); } }), 1);
	PRINTS("? ? ? ? 1", "%d %d %d %d %d", 1 / 0, 5 % REC->zero, 1 << REC->byte, REC->data[28], 1);
	PRINTS("? ? 1", "%pI6 %pD %d", REC->name, REC->why, 1);
	PRINTS("-9223372036854775808 0", "%lld %lld", (1LL << 63) / -1, (1LL << 63) % -1);
}

#define WITH_CONSTANTS(expected, ...) check_with_constants(#__VA_ARGS__, expected, __LINE__)

/* The event is at 10 s. */
static void check_with_constants(const char *print, const char *expected, unsigned line)
{
	struct sample sample = sample_make(LITTLE_64);
	struct record record = sample_record(&sample, 1);
	CLEANUP(meta_free) struct meta meta = {0};

	record.ts = 10 * NS_PER_S;
	REQUIRE(meta_set(&meta, META_CONSTANTS, bytes_of(
		"HZ 300\njiffies -2801\nsizeof(page) 64\nvmemmap_base -24189255811072\nno value\n\n"
		"memstart_addr 1073741824\nEIGHT 8\nlower -5\nHIGH 4294967280\nHI_SOFTIRQ 9\n")));

	AUTO(free) char *text = print_record(
		&meta, add_event(&meta, sample.abi, "test", "sample", SAMPLE_FIELDS, print), record, false);

	check_text(text, expected, __FILE__, line);
}

static void names_have_the_values_that_were_recorded(void)
{
	WITH_CONSTANTS("eight|0xc0 five 1 9 ?", "%s %s %d %d %d",
		       __print_flags(REC->byte, "|", {ABSENT, "absent"}, {EIGHT, "eight"}),
		       __print_symbolic(REC->neg, {lower, "five"}), REC->big == HIGH, HI_SOFTIRQ, ABSENT);
	WITH_CONSTANTS("ffffea0000003200", "%p", ((struct page *)vmemmap_base) + (REC->byte));
	WITH_CONSTANTS("fffffbffff003200", "%p",
		       ((struct page *)(-(1UL << 42)) - (memstart_addr >> 12)) + (REC->byte));
	WITH_CONSTANTS("? ? 1", "%d %p %d", *(struct page *)REC->data, (struct other *)REC->ip + 1, 1);
	WITH_CONSTANTS("667 666667", "%u %u", jiffies_to_msecs(REC->byte), jiffies_to_usecs(REC->byte));
	WITH_CONSTANTS("199 99 0", "%lu %lu %lu", jiffies, jiffies - 100, jiffies - REC->byte);
}

static void bytes_are_swapped(void)
{
	PRINTS("f0ff f0ffffff f0debc9a78563412 2", "%x %x %llx %d", __fswab16(REC->big),
	       __builtin_bswap32(REC->big), __fswab64(REC->wide), __builtin_constant_p(REC->big) ? 1 : 2);
}

static void a_command_that_is_cut_short_is_unknown(void)
{
	PRINTS("lba=2863377581 txlen=2930749617 protect=5 ?", "%s %s",
	       scsi_trace_parse_cdb(p, REC->data + 7, 12), nvme_trace_parse_nvm_cmd(p, 1, REC->name));
}
/* clang-format on */

static void ipv6_addresses_agree_with_libc(void)
{
	struct sample sample = sample_make(LITTLE_64);
	char expected[INET6_ADDRSTRLEN];

	/* Every pattern of zero groups, but for the long obsolete "::1.2.3.4". */
	for (unsigned pattern = 0; pattern < 256; pattern++) {
		if ((pattern & 0x7f) == 0x40)
			continue;
		for (size_t i = 0; i < 8; i++)
			put(&sample, 56 + 2 * i, 2, pattern >> i & 1 ? i == 5 ? 0xffff : 0xb00 : 0);
		REQUIRE(inet_ntop(AF_INET6, sample.bytes + 56, expected, sizeof(expected)));
		check_print(&sample, "\"%pI6c\", REC->data", expected, __LINE__);
	}
}

static void a_useless_format_gives_raw_fields(void)
{
	static const char *const formats[] = {
		"",
		"REC->neg",
		"\"%d %d\", REC->neg",
		"\"%f\", REC->neg",
		"\"%n\", &REC->neg",
		"\"%d\", jiffies",
		"\"%",
	};

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		check_usual(
			formats[i],
			"neg=-5 big=4294967280 byte=200 tiny=-2 zero=0 path=/bin/sh "
			"wide=1311768467463790320 ip=0xffffffff81000010 why=0xffffffff83000000 "
			"name=fullname data=ARRAY[a1, a2, a3, a4, a5, a6, a7, a8, a9, aa, ab, ac, "
			"ad, ae, af, b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, ba, bb, bc] near=rel "
			"list=ARRAY[0a, 00, 00, 00, ef, be, 00, 00] "
			"mask=ARRAY[2f, 00, 00, 00, 01, 00, 00, 00]",
			__LINE__);
}

static void check_repeated(const char *head, const char *piece, const char *tail, unsigned line)
{
	CLEANUP(buffer_free) struct buffer print = {0};

	buffer_printf(&print, "\"%%d %%d\", 1, %s", head);
	for (int i = 0; i < 8000; i++)
		buffer_add_text(&print, piece);
	buffer_add_text(&print, tail);
	check_usual(buffer_text(&print), "1 ?", line);
}

static void depth_and_size_are_bounded(void)
{
	static const char *const nesting[] = {
		"(",  "-",  "1?",      "1?1:",       "(int)",    "(typeof(",
		"({", "f(", "sizeof ", "REC->data[", "REC->neg+"};
	struct sample sample = sample_make(LITTLE_64);

	for (size_t i = 0; i < COUNT_OF(nesting); i++)
		check_repeated("", nesting[i], "1", __LINE__);
	check_repeated("({", "{", "1", __LINE__);
	check_repeated("({ int a = REC->neg;", "a = a + a;", "a; })", __LINE__);

	AUTO(free) char *wide = print_sample(&sample, "\"%99999999999d%*d\", 1, 1 << 30, 1");

	CHECK_NUMBER(strlen(wide), 2 * 4096);
}

const struct test_case cases[] = {
	CASE(integers_behave_as_in_c),
	CASE(conversions_behave_as_in_libc),
	CASE(statements_behave_as_in_c),
	CASE(the_kernel_differs_from_libc),
	CASE(strings_come_from_every_place),
	CASE(tables_name_values),
	CASE(byte_order_and_long_size_are_the_recorder_s),
	CASE(symbols_name_code_and_data),
	CASE(pointers_are_followed),
	CASE(the_unknown_spoils_only_itself),
	CASE(names_have_the_values_that_were_recorded),
	CASE(bytes_are_swapped),
	CASE(a_command_that_is_cut_short_is_unknown),
	CASE(ipv6_addresses_agree_with_libc),
	CASE(a_useless_format_gives_raw_fields),
	CASE(depth_and_size_are_bounded),
	{0},
};
