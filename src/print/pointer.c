#include "print/pointer.h"

#include <ctype.h>

#include "print/expr.h"

/* The kernel's, whatever this machine's are. */
enum {
	FAMILY_INET = 2,
	FAMILY_INET6 = 10,
	SOCKADDR_IN_SIZE = 8, /* without its padding */
	SOCKADDR_IN6_SIZE = 28,
	LONGEST_HEX_DUMP = 64,
};

bool print_function(const struct scope *scope, uint64_t address, unsigned style, struct buffer *out)
{
	const struct symbol *symbol = (style & SYMBOL_DATA ? symtab_find : symtab_find_code)(
		&scope->meta->kernel, address - !!(style & SYMBOL_BACKTRACE), scope->record->ts);

	if (!symbol)
		return false;
	buffer_add_text(out, symbol->name);
	if (style & SYMBOL_OFFSET) {
		buffer_add_text(out, "+0x");
		buffer_add_hex(out, address - symbol->start, 0, '0');
		buffer_add_text(out, "/0x");
		buffer_add_hex(out, symbol->size, 0, '0');
	}
	if ((style & SYMBOL_MODULE) && *symbol->module) {
		buffer_add_text(out, " [");
		buffer_add_text(out, symbol->module);
		buffer_add_char(out, ']');
	}
	return true;
}

bool pointer_is_followed(const struct conversion *conversion)
{
	return *conversion->extension && !strchr("sSfFBxKe", *conversion->extension);
}

void print_pointer(const struct conversion *conversion, const struct scope *scope, uint64_t address,
		   struct buffer *out)
{
	struct conversion number = *conversion;
	char kind = *conversion->extension;
	size_t start = out->size;

	address = narrow(address, conversion->size, false);
	if (kind && strchr("sSfFB", kind)) {
		unsigned style = SYMBOL_MODULE | (isupper(kind) ? SYMBOL_OFFSET : 0) |
				 (kind == 'B' ? SYMBOL_BACKTRACE : SYMBOL_DATA);

		if (!print_function(scope, address, style, out)) {
			buffer_add_text(out, "0x");
			buffer_add_hex(out, address, 0, '0');
		}
		conversion_fit_text(conversion, start, out);
		return;
	}
	int64_t error = sign_extend(address, conversion->size);

	if (kind == 'e' && error < 0 && error > -4096) {
		buffer_add_signed(out, error);
		conversion_fit_text(conversion, start, out);
		return;
	}
	number.letter = 'x';
	if (number.width < 0) {
		number.width = 2 * number.size;
		number.zero = true;
	}
	conversion_print_integer(&number, address, out);
}

void print_hex_bytes(struct bytes bytes, const char *separator, struct buffer *out)
{
	for (size_t i = 0; i < bytes.size && i < MAX_TEXT; i++) {
		if (i)
			buffer_add_text(out, separator);
		buffer_add_hex(out, (uint8_t)bytes.data[i], 2, '0');
	}
}

/* Bits past the end of `bytes` are clear. */
static uint32_t bitmap_group(struct bytes bytes, size_t group, struct abi abi)
{
	size_t at = 4 * (abi.big_endian && abi.long_size == 8 ? group ^ 1 : group);

	return at + 4 <= bytes.size ? load_uint(bytes.data + at, 4, abi.big_endian) : 0;
}

void print_bitmap(struct bytes bytes, size_t bits, struct abi abi, struct buffer *out)
{
	while (bits) {
		size_t group = (bits - 1) / 32, width = bits - 32 * group;

		buffer_add_hex(out, bitmap_group(bytes, group, abi) & ((1ULL << width) - 1),
			       (width + 3) / 4, '0');
		bits -= width;
		if (bits)
			buffer_add_char(out, ',');
	}
}

static void print_bit_list(struct bytes bytes, size_t bits, struct abi abi, struct buffer *out)
{
	const char *separator = "";

	for (size_t first = 0, end; first < bits; first = end + 1) {
		for (end = first; end < bits && bitmap_group(bytes, end / 32, abi) >> end % 32 & 1;)
			end++;
		if (end == first)
			continue;
		buffer_printf(out, "%s%zu", separator, first);
		if (end > first + 1)
			buffer_printf(out, "-%zu", end - 1);
		separator = ",";
	}
}

/* `flags` is what follows "I4", "IS" and the like. */
static bool is_reversed(const char *flags, struct abi abi)
{
	return strchr(flags, 'l') || (strchr(flags, 'h') && !abi.big_endian);
}

static void print_ipv4(const char *address, bool padded, bool reversed, struct buffer *out)
{
	for (int i = 0; i < 4; i++) {
		if (i)
			buffer_add_char(out, '.');
		buffer_add_decimal(out, (uint8_t)address[reversed ? 3 - i : i], padded ? 3 : 0,
				   '0');
	}
}

static unsigned ipv6_group(const char *address, int index)
{
	return load_uint(address + 2 * index, 2, true);
}

static bool ipv6_ends_in_ipv4(const char *address)
{
	bool is_mapped = !load_uint(address, 8, true) && load_uint(address + 8, 4, true) == 0xffff;
	bool is_isatap = (load_uint(address + 8, 4, true) | 0x02000000) == 0x02005efe;

	return is_mapped || is_isatap;
}

/* As RFC 5952 has it: the first of the longest runs of zero groups becomes "::". */
static void print_ipv6_compressed(const char *address, struct buffer *out)
{
	int groups = ipv6_ends_in_ipv4(address) ? 6 : 8, gap = -1, gap_length = 1;
	const char *separator = "";

	for (int i = 0, run = 0; i < groups; i++) {
		run = ipv6_group(address, i) ? 0 : run + 1;
		if (run > gap_length) {
			gap_length = run;
			gap = i + 1 - run;
		}
	}
	for (int i = 0; i < groups; i++) {
		if (i == gap) {
			buffer_add_text(out, "::");
			separator = "";
			i += gap_length - 1;
		} else {
			buffer_add_text(out, separator);
			buffer_add_hex(out, ipv6_group(address, i), 0, '0');
			separator = ":";
		}
	}
	if (groups == 6) {
		buffer_add_text(out, separator);
		print_ipv4(address + 12, false, false, out);
	}
}

static void print_ipv6(const char *address, const char *extension, struct buffer *out)
{
	if (*extension == 'I' && strchr(extension, 'c')) {
		print_ipv6_compressed(address, out);
		return;
	}
	for (int i = 0; i < 8; i++) {
		if (i && *extension == 'I')
			buffer_add_char(out, ':');
		buffer_add_hex(out, ipv6_group(address, i), 4, '0');
	}
}

static bool print_sockaddr(const char *extension, struct bytes bytes, struct abi abi,
			   struct buffer *out)
{
	if (bytes.size < SOCKADDR_IN_SIZE)
		return false;
	unsigned family = load_uint(bytes.data, 2, abi.big_endian);
	bool bracketed = strpbrk(extension, "pfs");

	if (family == FAMILY_INET) {
		print_ipv4(bytes.data + 4, *extension == 'i', is_reversed(extension, abi), out);
	} else if (family != FAMILY_INET6) {
		buffer_add_text(out, "(einval)");
		return true;
	} else if (bytes.size < SOCKADDR_IN6_SIZE) {
		return false;
	} else {
		buffer_add_text(out, bracketed ? "[" : "");
		print_ipv6(bytes.data + 8, extension, out);
		buffer_add_text(out, bracketed ? "]" : "");
	}
	if (strchr(extension, 'p')) {
		buffer_add_char(out, ':');
		buffer_add_decimal(out, load_uint(bytes.data + 2, 2, true), 0, ' ');
	}
	if (family == FAMILY_INET6 && strchr(extension, 'f'))
		buffer_printf(out, "/%u", (unsigned)load_uint(bytes.data + 4, 4, true) & 0xfffffff);
	if (family == FAMILY_INET6 && strchr(extension, 's'))
		buffer_printf(out, "%%%u", (unsigned)load_uint(bytes.data + 24, 4, abi.big_endian));
	return true;
}

static bool print_ip(const char *extension, struct bytes bytes, struct abi abi, struct buffer *out)
{
	if (extension[1] == '4' && bytes.size >= 4)
		print_ipv4(bytes.data, *extension == 'i', is_reversed(extension, abi), out);
	else if (extension[1] == '6' && bytes.size >= 16)
		print_ipv6(bytes.data, extension, out);
	else
		return extension[1] == 'S' && print_sockaddr(extension, bytes, abi, out);
	return true;
}

static bool print_mac(const char *extension, struct bytes bytes, struct buffer *out)
{
	char mac[6];

	if (bytes.size < sizeof(mac))
		return false;
	for (size_t i = 0; i < sizeof(mac); i++)
		mac[i] = bytes.data[extension[1] == 'R' ? sizeof(mac) - 1 - i : i];
	const char *separator = extension[1] == 'F' ? "-" : ":";

	print_hex_bytes((struct bytes){mac, sizeof(mac)}, *extension == 'm' ? "" : separator, out);
	return true;
}

static bool print_uuid(char style, struct bytes bytes, struct buffer *out)
{
	static const uint8_t little[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};

	if (bytes.size < sizeof(little))
		return false;
	for (size_t i = 0; i < sizeof(little); i++) {
		uint8_t byte = bytes.data[tolower(style) == 'l' ? little[i] : i];

		if (i == 4 || i == 6 || i == 8 || i == 10)
			buffer_add_char(out, '-');
		buffer_printf(out, style == 'B' || style == 'L' ? "%02X" : "%02x", byte);
	}
	return true;
}

/* In these, the width is the length of the data. */
static void print_sized(const struct conversion *conversion, struct bytes bytes, struct abi abi,
			struct buffer *out)
{
	char style = conversion->extension[1];

	if (*conversion->extension == 'b') {
		(style == 'l' ? print_bit_list : print_bitmap)(bytes, MAX(conversion->width, 0),
							       abi, out);
		return;
	}
	size_t length = conversion->width < 0 ? 1 : MIN(conversion->width, LONGEST_HEX_DUMP);

	bytes.size = MIN(bytes.size, length);
	print_hex_bytes(bytes,
			style == 'C'   ? ":"
			: style == 'D' ? "-"
			: style == 'N' ? ""
				       : " ",
			out);
}

bool print_pointee(const struct conversion *conversion, struct bytes bytes, struct abi abi,
		   struct buffer *out)
{
	const char *extension = conversion->extension;
	size_t start = out->size;
	bool printed;

	switch (*extension) {
	case 'b':
	case 'h':
		print_sized(conversion, bytes, abi, out);
		return true;
	case 'a': /* the field is as wide as the kernel's type of address */
		if (bytes.size != 4 && bytes.size != 8)
			return false;
		buffer_add_text(out, "0x");
		buffer_add_hex(out, load_uint(bytes.data, bytes.size, abi.big_endian),
			       2 * bytes.size, '0');
		return true;
	case 'I':
	case 'i':
		printed = print_ip(extension, bytes, abi, out);
		break;
	case 'M':
	case 'm':
		printed = print_mac(extension, bytes, out);
		break;
	case 'U':
		printed = print_uuid(extension[1], bytes, out);
		break;
	default:
		return false;
	}
	conversion_fit_text(conversion, start, out);
	return printed;
}
