#include "file/text/values.h"

#include "base/units.h"
#include "file/text/scan.h"

#define LONGEST_KEY 64
#define MINOR_BITS 20
#define MAX_ERRNO 4095

#define STATE_ARGUMENT                                                                        \
	"(REC->@ & 0xff) ? __print_flags(REC->@ & 0xff, \"|\", { 0x01, \"S\" }, "             \
	"{ 0x02, \"D\" }, { 0x04, \"T\" }, { 0x08, \"t\" }, { 0x10, \"X\" }, "                \
	"{ 0x20, \"Z\" }, { 0x40, \"P\" }, { 0x80, \"I\" }) : \"R\", REC->@ & 0x100 ? \"+\" " \
	": \"\""
#define SOFTIRQ_ARGUMENT                                                                \
	"REC->@, __print_symbolic(REC->@, { 0, \"HI\" }, { 1, \"TIMER\" }, "            \
	"{ 2, \"NET_TX\" }, { 3, \"NET_RX\" }, { 4, \"BLOCK\" }, { 5, \"IRQ_POLL\" }, " \
	"{ 6, \"TASKLET\" }, { 7, \"SCHED\" }, { 8, \"HRTIMER\" }, { 9, \"RCU\" })"
#define LOCK_ARGUMENT                                                     \
	"__print_flags(REC->@, \"|\", { 1, \"SPIN\" }, { 2, \"READ\" }, " \
	"{ 4, \"WRITE\" }, { 8, \"RT\" }, { 16, \"PERCPU\" }, { 32, \"MUTEX\" })"

const struct type *type_info(enum value_type type)
{
	static const struct type types[TYPE_COUNT] = {
		[TYPE_UNKNOWN] = {"any", "char", STORED_LOCATED, 4, false, "%s", "__get_str(@)"},
		[TYPE_SHORT] = {"short", "short", STORED_NUMBER, 2, true, "%hd", "REC->@"},
		[TYPE_USHORT] = {"ushort", "unsigned short", STORED_NUMBER, 2, false, "%u",
				 "REC->@"},
		[TYPE_INT] = {"int", "int", STORED_NUMBER, 4, true, "%d", "REC->@"},
		[TYPE_PID] = {"pid", "pid_t", STORED_NUMBER, 4, true, "%d", "REC->@"},
		[TYPE_CPU] = {"cpu", "int", STORED_NUMBER, 4, true, "%03d", "REC->@"},
		[TYPE_UINT] = {"uint", "unsigned int", STORED_NUMBER, 4, false, "%u", "REC->@"},
		[TYPE_LONG] = {"long", "long", STORED_NUMBER, 8, true, "%ld", "REC->@"},
		[TYPE_U64] = {"u64", "unsigned long long", STORED_NUMBER, 8, false, "%llu",
			      "REC->@"},
		[TYPE_HEX] = {"hex", "unsigned long", STORED_NUMBER, 8, false, "%lx", "REC->@"},
		[TYPE_POINTER] = {"pointer", "void *", STORED_NUMBER, 8, false, "%p", "REC->@"},
		[TYPE_DEVICE] = {"dev", "dev_t", STORED_NUMBER, 4, false, "%d,%d",
				 "((unsigned int) (REC->@ >> 20)), "
				 "((unsigned int) (REC->@ & 0xfffff))"},
		[TYPE_STATE] = {"state", "long", STORED_NUMBER, 8, true, "%s%s", STATE_ARGUMENT},
		[TYPE_HANDLED] = {"handled", "int", STORED_NUMBER, 4, true, "%s",
				  "REC->@ ? \"handled\" : \"unhandled\""},
		[TYPE_SOFTIRQ] = {"softirq", "unsigned int", STORED_NUMBER, 4, false,
				  "%u [action=%s]", SOFTIRQ_ARGUMENT},
		[TYPE_LOCK_FLAGS] = {"lock", "unsigned int", STORED_NUMBER, 4, false, "%s",
				     LOCK_ARGUMENT},
		[TYPE_CONTEXT] = {"context", "int", STORED_NUMBER, 4, true, "%d", "REC->@"},
		[TYPE_SECONDS] = {"seconds", "unsigned long long", STORED_NUMBER, 8, false,
				  "%llu.%09llu", "(REC->@ / 1000000000), (REC->@ % 1000000000)"},
		[TYPE_RESULT] = {"result", "unsigned long", STORED_OPTIONAL, 8, false, "%lx",
				 "REC->@"},
		[TYPE_COMM] = {"comm", "char", STORED_CHARS, 16, false, "%s", "REC->@"},
		[TYPE_WORD] = {"word", "char", STORED_CHARS, 8, false, "%s", "REC->@"},
		[TYPE_STRING] = {"string", "char", STORED_LOCATED, 4, false, "%s", "__get_str(@)"},
		[TYPE_BYTES] = {"bytes", "char", STORED_LOCATED, 4, false, "%s", "__get_str(@)"},
		[TYPE_MESSAGE] = {"message", "char", STORED_TRAILING, 0, false, "%s", "REC->@"},
		[TYPE_ARGUMENTS] = {"arguments", "unsigned long", STORED_WORDS,
				    8 * SYSCALL_ARGUMENTS, false, "%lx, %lx, %lx, %lx, %lx, %lx",
				    "REC->@[0], REC->@[1], REC->@[2], REC->@[3], REC->@[4], "
				    "REC->@[5]"},
		[TYPE_FRAMES] = {"frames", "unsigned long", STORED_TRAILING, 0, false, "%ps",
				 "(void *)REC->@[0]"},
	};

	return &types[type];
}

void values_add(struct values *values, struct value value)
{
	if (values->count < MAX_TEXT_FIELDS)
		values->items[values->count++] = value;
}

void values_add_number(struct values *values, const char *name, enum value_type type,
		       uint64_t number)
{
	values_add(values, (struct value){bytes_of(name), type, {"", 0}, number});
}

void values_add_text(struct values *values, const char *name, enum value_type type,
		     struct bytes text)
{
	values_add(values, (struct value){bytes_of(name), type, text, 0});
}

struct value *values_find(struct values *values, struct bytes name)
{
	for (size_t i = 0; i < values->count; i++)
		if (same_bytes(values->items[i].name, name))
			return &values->items[i];
	return NULL;
}

struct bytes values_text(struct values *values, const char *name)
{
	const struct value *value = values_find(values, bytes_of(name));

	return value ? value->text : (struct bytes){"", 0};
}

bool values_number(struct values *values, const char *name, uint64_t *number)
{
	struct bytes text = values_text(values, name);

	return scan_integer(&text, number) && !text.size;
}

/* Takes all up to and with the next "key=". Without one, `before` is the whole text. */
static bool scan_to_key(struct bytes *text, bool is_first, struct bytes *before, struct bytes *key)
{
	for (size_t at = 1; at < text->size; at++) {
		if (text->data[at] != '=')
			continue;
		size_t start = at;

		while (start && is_word_char(text->data[start - 1]))
			start--;
		if (start == at || at - start > LONGEST_KEY || is_digit(text->data[start]) ||
		    !(start ? is_one_of(text->data[start - 1], " \t,[(") : is_first))
			continue;
		*before = scan_take(text, start);
		*key = scan_take(text, at - start);
		scan_take(text, 1);
		return true;
	}
	*before = *text;
	return false;
}

static bool says_the_same(uint64_t hex, uint64_t decimal)
{
	return hex == decimal || (hex <= UINT32_MAX && (uint64_t)sign_extend(hex, 4) == decimal);
}

/*
 * The option fields gives a number twice: "0x1f (31)", "f+0x4/0x20 (-2130)" or "'a'(97)". A pointer
 * to a string is "(0x7f10:text)". This keeps one of the two.
 */
static void keep_one_form(struct value *value)
{
	struct bytes first = value->text, rest = first, second;
	uint64_t hex, decimal;

	if (!scan_suffix(&first, ")"))
		return;
	if (scan_literal(&rest, "(0x") && scan_hex(&rest, &hex) && scan_literal(&rest, ":")) {
		value->text = (struct bytes){rest.data, rest.size - 1};
		return;
	}
	const char *open = memrchr(first.data, '(', first.size);

	if (!open)
		return;
	rest = second = (struct bytes){open + 1, first.data + first.size - open - 1};
	first.size = open - first.data;
	if (has_prefix(second, "0x") || !scan_integer(&rest, &decimal) || rest.size)
		return;
	if (!first.size || (first.size == 3 && *first.data == '\'')) {
		value->text = second;
		return;
	}
	if (!scan_suffix(&first, " "))
		return;
	rest = first;
	if (has_prefix(first, "0x") && scan_hex(&rest, &hex) && !rest.size) {
		if (says_the_same(hex, decimal))
			value->text = hex > UINT32_MAX && -hex > MAX_ERRNO ? first : second;
	} else if (scan_past(&rest, "/0x", NULL)) {
		value->text = first;
		value->number = decimal;
	}
}

/* Leaves out what only separates a value from the next key, and a unit such as " [ns]". */
static struct bytes bare_value(struct bytes text, bool is_last)
{
	uint64_t number;

	while (!is_last && text.size && is_one_of(text.data[text.size - 1], " \t,[("))
		text.size--;
	scan_suffix(&text, " ==>");
	if (!memchr(text.data, '[', text.size))
		scan_suffix(&text, "]");
	if (!memchr(text.data, '(', text.size))
		scan_suffix(&text, ")");
	struct bytes rest = text;

	if (scan_integer(&rest, &number) && has_prefix(rest, " [") && has_suffix(rest, "]"))
		text.size -= rest.size;
	if (text.size > 1 && has_prefix(text, "\"") && scan_suffix(&text, "\""))
		scan_take(&text, 1);
	return text;
}

void values_add_pairs(struct values *values, struct bytes text)
{
	struct bytes key, next, before;

	for (bool more = scan_to_key(&text, true, &before, &next); more;) {
		key = next;
		more = scan_to_key(&text, false, &before, &next);
		struct value value = {key, TYPE_UNKNOWN, bare_value(before, !more), 0};

		keep_one_form(&value);
		if (!has_prefix(key, "common_") && !values_find(values, key) &&
		    !bytes_equal(value.text, "<INVALID-SIZE>"))
			values_add(values, value);
	}
}

size_t scan_byte_array(struct bytes *text, char *bytes, size_t room)
{
	size_t count = 0;

	if (!scan_literal(text, "ARRAY["))
		return 0;
	for (uint64_t byte; scan_hex(text, &byte); scan_literal(text, ", "))
		if (count < room)
			bytes[count++] = (char)byte;
	return scan_literal(text, "]") ? count : 0;
}

static bool scan_arguments(struct bytes *text, struct value *value, struct values *values)
{
	char *words = values->arguments;

	value->text = (struct bytes){words, sizeof(values->arguments)};
	if (has_prefix(*text, "ARRAY[")) {
		char bytes[sizeof(values->arguments)];
		size_t size = scan_byte_array(text, bytes, sizeof(bytes)) / SYSCALL_ARGUMENTS;

		for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			store_uint(words + 8 * i, load_uint(bytes + size * i, size, false), 8,
				   false);
		return size == 4 || size == 8;
	}
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++) {
		uint64_t word;

		if ((i && !scan_literal(text, ", ")) || !scan_hex(text, &word))
			return false;
		store_uint(words + 8 * i, word, 8, false);
	}
	return true;
}

static bool scan_device(struct bytes *text, uint64_t *device)
{
	uint64_t minor;

	if (!scan_integer(text, device))
		return false;
	if (!scan_literal(text, ","))
		return true;
	if (!scan_decimal(text, &minor))
		return false;
	*device = *device << MINOR_BITS | minor;
	return true;
}

static bool scan_lock_flags(struct bytes *text, uint64_t *flags)
{
	static const char *const names[] = {"SPIN", "READ", "WRITE", "RT", "PERCPU", "MUTEX"};

	*flags = 0;
	do {
		uint64_t bits = 0;

		for (size_t i = 0; i < COUNT_OF(names) && !bits; i++)
			if (scan_literal(text, names[i]))
				bits = 1U << i;
		if (!bits)
			scan_integer(text, &bits);
		*flags |= bits;
	} while (scan_literal(text, "|"));
	return true;
}

static bool scan_context(struct bytes *text, uint64_t *context)
{
	static const char *const names[] = {"irq", "thread", "user-ret"};

	for (*context = 0; *context < COUNT_OF(names); ++*context)
		if (scan_literal(text, names[*context]))
			return true;
	return false;
}

/* "30.001040000", or the nanoseconds themselves. */
static bool scan_seconds(struct bytes *text, uint64_t *time)
{
	struct bytes rest = *text;

	if (scan_decimal(&rest, time) && scan_peek(rest) == '.')
		return scan_scaled(text, NS_PER_S, time);
	return scan_integer(text, time);
}

bool value_scan(struct bytes *text, struct value *value, struct values *values)
{
	uint64_t *number = &value->number;

	switch (value->type) {
	case TYPE_HEX:
	case TYPE_POINTER:
		/* The option fields gave a symbol, and then the number. */
		if (*number)
			return scan_take(text, text->size).size;
		return scan_literal(text, "(nil)") || scan_literal(text, UNHASHED_POINTER) ||
		       scan_hex(text, number);
	case TYPE_DEVICE:
		return scan_device(text, number);
	case TYPE_STATE:
		value->text = scan_until(text, " ");
		return value->text.size;
	case TYPE_HANDLED:
		*number = scan_literal(text, "handled");
		return *number || scan_literal(text, "unhandled") || scan_integer(text, number);
	case TYPE_SOFTIRQ:
		return scan_integer(text, number) &&
		       (!scan_literal(text, " [action=") || scan_past(text, "]", NULL));
	case TYPE_LOCK_FLAGS:
		return scan_lock_flags(text, number);
	case TYPE_CONTEXT:
		return scan_context(text, number);
	case TYPE_SECONDS:
		return scan_seconds(text, number);
	case TYPE_ARGUMENTS:
		return scan_arguments(text, value, values);
	default:
		return scan_integer(text, number);
	}
}
