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

/* "fd: 3, buf: 7ffd0, count: 0x200". Newer kernels add what a pointer leads to, which is dropped.
 */
static bool parse_arguments(struct values *values, struct bytes text)
{
	begin(values);
	while (text.size) {
		struct value value = {.name = scan_word(&text), .type = TYPE_HEX};

		if (!value.name.size || has_prefix(value.name, "common_") ||
		    values_find(values, value.name) || !scan_literal(&text, ": ") ||
		    !scan_hex(&text, &value.number))
			return false;
		values_add(values, value);
		if (scan_literal(&text, " \"") && !scan_past(&text, "\"", NULL))
			return false;
		if (!scan_past(&text, ", ", NULL))
			break;
	}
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
	values_add_pairs(values, text);
	size_t count = values->count;

	values->count = 1;
	for (size_t i = 1; i < count; i++) {
		struct value value = values->items[i];

		value.type = is_exit ? TYPE_LONG : TYPE_HEX;
		if (parse_number(value.text, &value.number))
			values_add(values, value);
	}
	return is_exit ? values_find(values, bytes_of("ret")) != NULL
		       : values->count > 1 || !text.size;
}

enum verdict syscall_read_named(struct parser *parser, const struct head *head, struct kind *kind,
				struct bytes text)
{
	struct values *values = &parser->values;
	bool is_exit = starts_with(kind->name, "sys_exit_");

	if ((is_exit ? parse_result(values, text) : parse_arguments(values, text)) ||
	    parse_pairs(values, text, is_exit))
		return parser_emit(parser, head, kind);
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
					 parse_arguments(&parser->values, body);

	if (!is_read || !name.size || name.size > LONGEST_SYSCALL)
		return LINE_FOREIGN;
	snprintf(event, sizeof(event), "sys_%s_%.*s", is_exit ? "exit" : "enter", (int)name.size,
		 name.data);
	struct kind *kind = kinds_get(&parser->kinds, bytes_of(event), parser->err);

	return kind ? parser_emit(parser, head, kind) : LINE_FAILED;
}
