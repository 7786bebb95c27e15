/* syscalls:sys_enter_NAME and sys_exit_NAME, which the kernel and trace-cmd print differently. */
#include <stdio.h>

#include "file/text/parser.h"
#include "file/text/scan.h"

#define NUMBER_FIELD "__syscall_nr"
#define UNKNOWN_NUMBER (-1) /* only the raw form gives it */
#define LONGEST_SYSCALL 64
#define FIRST_ERROR_32 0xfffff001

static void begin(struct values *values)
{
	values->count = 0;
	values_add_number(values, NUMBER_FIELD, TYPE_INT, UNKNOWN_NUMBER);
}

/* The values are x86's, from which Arm and PowerPC differ in the four from O_DIRECT on. */
static bool scan_open_flags(struct bytes *text, uint64_t *flags)
{
	static const struct {
		const char *name;
		uint32_t bits;
	} known[] = {{"O_RDONLY", 0},          {"O_WRONLY", 01},        {"O_RDWR", 02},
		     {"O_CREAT", 0100},        {"O_EXCL", 0200},        {"O_NOCTTY", 0400},
		     {"O_TRUNC", 01000},       {"O_APPEND", 02000},     {"O_NONBLOCK", 04000},
		     {"O_DSYNC", 010000},      {"O_DIRECT", 040000},    {"O_LARGEFILE", 0100000},
		     {"O_DIRECTORY", 0200000}, {"O_NOFOLLOW", 0400000}, {"O_NOATIME", 01000000},
		     {"O_CLOEXEC", 02000000},  {"O_TMPFILE", 020200000}};

	*flags = 0;
	do {
		struct bytes word = scan_word(text);
		uint64_t bits;
		size_t i = 0;

		while (i < COUNT_OF(known) && !bytes_equal(word, known[i].name))
			i++;
		if (i == COUNT_OF(known) && !scan_integer(&word, &bits))
			return false;
		*flags |= i < COUNT_OF(known) ? known[i].bits : bits;
	} while (scan_literal(text, "|"));
	return true;
}

/* Numbers are hexadecimal, but for those of openat where its flags have names. */
static bool scan_argument(struct bytes *text, bool has_named_flags, struct value *value)
{
	if (has_prefix(*text, "O_"))
		return scan_open_flags(text, &value->number);
	if (!has_named_flags)
		return scan_hex(text, &value->number);
	if (!bytes_equal(value->name, "mode"))
		return scan_integer(text, &value->number);
	if (!is_digit(scan_peek(*text)))
		return false;
	while (is_digit(scan_peek(*text)))
		value->number = value->number * 8 + (*scan_take(text, 1).data - '0');
	return true;
}

/* "fd: ", or with the option verbose "unsigned int fd: ". */
static bool scan_argument_name(struct bytes *text, struct bytes *name)
{
	do {
		while (scan_literal(text, "*") || scan_literal(text, " "))
			;
		*name = scan_word(text);
	} while (name->size && is_one_of(scan_peek(*text), " *"));
	return name->size && !has_prefix(*name, "common_") && scan_literal(text, ": ");
}

/* Nothing in it is escaped, so it ends at the first quote that the next argument follows. */
static bool scan_quoted(struct bytes *text, struct bytes *inside)
{
	const char *start = text->data;

	for (struct bytes name; scan_past(text, "\"", NULL);) {
		*inside = (struct bytes){start, text->data - 1 - start};
		scan_literal(text, "...");
		struct bytes rest = *text;

		if (!rest.size || (scan_literal(&rest, ", ") && scan_argument_name(&rest, &name)))
			return true;
	}
	return false;
}

/* "68:69:0a)", where ", ..." marks a cut, or trace-cmd's "{0x68,0x69})". */
static bool scan_bytes(struct bytes *text, struct values *values, struct bytes *bytes)
{
	size_t count = 0;

	scan_literal(text, "{");
	for (uint64_t byte; scan_hex(text, &byte);
	     (void)(scan_literal(text, ":") || scan_literal(text, ",")))
		if (count < sizeof(values->bytes))
			values->bytes[count++] = (char)byte;
	*bytes = (struct bytes){values->bytes, count};
	return scan_past(text, ")", NULL);
}

/* What Linux 7 adds after a pointer: a string, or a buffer's bytes and then their text. */
static bool scan_copy(struct bytes *text, struct values *values, struct value *copy)
{
	struct bytes shown;

	if (scan_literal(text, " (")) {
		copy->type = TYPE_BYTES;
		if (!scan_bytes(text, values, &copy->text))
			return false;
		if (!scan_literal(text, " \""))
			return true;
		/* One character a byte, unless blanks were squeezed. */
		if (text->size > copy->text.size && text->data[copy->text.size] == '"')
			scan_take(text, copy->text.size);
		return scan_quoted(text, &shown);
	}
	if (!scan_literal(text, " \""))
		return true;
	copy->type = TYPE_STRING;
	return scan_quoted(text, &copy->text);
}

/* The copies follow the arguments, under the kernel's names. */
static bool add_copies(struct parser *parser, struct value *copies, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *name = intern(
			&parser->kinds.names,
			bytes_of(TEXT("__%.*s_val", (int)MIN(copies[i].name.size, LONGEST_SYSCALL),
				      copies[i].name.data)));

		if (!name)
			return false;
		values_add_text(&parser->values, name, copies[i].type, copies[i].text);
	}
	return true;
}

/* "fd: 3, buf: 7ffd0, count: 0x200" */
static bool parse_arguments(struct parser *parser, struct bytes text)
{
	struct values *values = &parser->values;
	bool has_named_flags =
		has_prefix(text, "dfd: ") &&
		scan_past(&(struct bytes){text.data, text.size}, "\", flags: O_", NULL);
	struct value copies[SYSCALL_ARGUMENTS];
	size_t count = 0;

	begin(values);
	while (text.size) {
		struct value value = {.type = TYPE_HEX}, copy = {0};

		if (!scan_argument_name(&text, &value.name) || values_find(values, value.name) ||
		    !scan_argument(&text, has_named_flags, &value) ||
		    !scan_copy(&text, values, &copy) || (text.size && !scan_literal(&text, ", ")))
			return false;
		values_add(values, value);
		copy.name = value.name;
		if (copy.type && count < COUNT_OF(copies))
			copies[count++] = copy;
	}
	/* The kernel leaves it out where no file is made. */
	if (has_named_flags && !values_find(values, bytes_of("mode")))
		values_add_number(values, "mode", TYPE_HEX, 0);
	parser->addresses.failed |= !add_copies(parser, copies, count);
	return true;
}

static bool parse_result(struct values *values, struct bytes text)
{
	uint64_t result;

	if (!scan_integer(&text, &result) || text.size)
		return false;
	/* A 32-bit kernel's error. */
	if (result >= FIRST_ERROR_32 && result <= UINT32_MAX)
		result = sign_extend(result, 4);
	begin(values);
	values_add_number(values, "ret", TYPE_LONG, result);
	return true;
}

/* "FUTEX_WAIT|FUTEX_PRIVATE_FLAG", from trace-cmd's plugin. */
static bool scan_futex_operation(struct bytes *text, uint64_t *operation)
{
	static const char *const names[] = {"WAIT",           "WAKE",        "FD",
					    "REQUEUE",        "CMP_REQUEUE", "WAKE_OP",
					    "LOCK_PI",        "UNLOCK_PI",   "TRYLOCK_PI",
					    "WAIT_BITSET",    "WAKE_BITSET", "WAIT_REQUEUE_PI",
					    "CMP_REQUEUE_PI", "LOCK_PI2"};

	if (!scan_literal(text, "FUTEX_"))
		return false;
	struct bytes name = scan_word(text);

	for (*operation = 0; !bytes_equal(name, names[*operation]);)
		if (++*operation == COUNT_OF(names))
			return false;
	*operation |= scan_literal(text, "|FUTEX_PRIVATE_FLAG") ? 128 : 0;
	*operation |= scan_literal(text, "|FUTEX_CLOCK_REALTIME") ? 256 : 0;
	return true;
}

static bool parse_number(struct bytes text, uint64_t *number)
{
	return (scan_integer(&text, number) || scan_futex_operation(&text, number)) && !text.size;
}

/* Pairs that are no numbers, which only trace-cmd's plugins print, are left out. */
static bool parse_pairs(struct values *values, struct bytes text, bool is_exit)
{
	begin(values);
	if ((scan_literal(&text, NUMBER_FIELD "=") || scan_literal(&text, "nr=")) &&
	    !scan_integer(&text, &values->items[0].number))
		return false;
	/* The option fields gives the number twice. */
	if (has_prefix(text, " ("))
		scan_past(&text, ")", NULL);
	values_add_pairs(values, text);
	size_t count = values->count;

	values->count = 1;
	for (size_t i = 1; i < count; i++) {
		struct value value = values->items[i];
		bool is_copy = has_prefix(value.name, "__") && has_suffix(value.name, "_val");

		value.type = is_copy ? TYPE_STRING : is_exit ? TYPE_LONG : TYPE_HEX;
		if (is_copy || value.number || parse_number(value.text, &value.number))
			values_add(values, value);
	}
	return is_exit ? values_find(values, bytes_of("ret")) != NULL
		       : values->count > 1 || !text.size;
}

void syscall_note_number(struct parser *parser, const struct head *head, uint64_t number,
			 bool is_raw)
{
	struct numbered_entry *last = &parser->numbered_entry;

	parser->has_x86_64_numbers |= last->place + 1 == parser->place && last->is_raw != is_raw &&
				      last->pid == head->pid && last->number == number;
	*last = (struct numbered_entry){parser->place, number, head->pid, is_raw};
}

static enum verdict emit_syscall(struct parser *parser, const struct head *head, struct kind *kind)
{
	static const struct {
		uint64_t number;
		const char *event;
	} x86_64[] = {{0, "sys_enter_read"},
		      {1, "sys_enter_write"},
		      {3, "sys_enter_close"},
		      {202, "sys_enter_futex"},
		      {257, "sys_enter_openat"}};

	for (size_t i = 0; i < COUNT_OF(x86_64) && !parser->queue.is_surveyed; i++)
		if (!strcmp(kind->name, x86_64[i].event))
			syscall_note_number(parser, head, x86_64[i].number, false);
	return parser_emit(parser, head, kind);
}

enum verdict syscall_read_named(struct parser *parser, const struct head *head, struct kind *kind,
				struct bytes text)
{
	struct values *values = &parser->values;
	bool is_exit = starts_with(kind->name, "sys_exit_");

	if ((is_exit ? parse_result(values, text) : parse_arguments(parser, text)) ||
	    parse_pairs(values, text, is_exit))
		return emit_syscall(parser, head, kind);
	return LINE_FOREIGN;
}

/* "sys_read(fd: 3, ...)" or "sys_read -> 0x200". */
enum verdict syscall_read_kernel(struct parser *parser, const struct head *head, struct bytes body)
{
	char event[LONGEST_SYSCALL + sizeof("sys_enter_")];

	if (!scan_literal(&body, "sys_"))
		return LINE_FOREIGN;
	struct bytes name = scan_word(&body);
	bool is_exit = scan_literal(&body, " -> ");
	bool is_read = is_exit ? parse_result(&parser->values, body)
			       : scan_literal(&body, "(") && scan_suffix(&body, ")") &&
					 parse_arguments(parser, body);

	if (!is_read || !name.size || name.size > LONGEST_SYSCALL)
		return LINE_FOREIGN;
	snprintf(event, sizeof(event), "sys_%s_%.*s", is_exit ? "exit" : "enter", (int)name.size,
		 name.data);
	struct kind *kind = kinds_get(&parser->kinds, bytes_of(event), parser->err);

	return kind ? emit_syscall(parser, head, kind) : LINE_FAILED;
}
