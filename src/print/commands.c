#include "print/commands.h"

#include "print/pointer.h"

#define ANY 0xffff
#define SCSI_VARIABLE_LENGTH 0x7f
#define NVME_SPECIFIC_SIZE 24

/* A number in a command: `bits` of it from `shift` on, or all. */
struct part {
	uint8_t at, size, shift, bits;
	uint8_t less, more; /* taken off before that, and added after */
};

struct command {
	uint8_t set, opcode;
	uint16_t action;  /* SCSI's service action */
	const char *name; /* that goes before the text, or NULL */
	const struct layout *layout;
};

struct layout {
	const char *text;
	struct part parts[5];
};

/* clang-format off */
#define EXTENT "lba=%llu txlen=%u protect=%u"
static const struct layout
	nothing = {""},
	extent_6 = {"lba=%u txlen=%u", {{1, 3, 0, 21}, {4, 1, 0, 8, 1, 1}}}, /* 0 means 256 */
	extent_10 = {EXTENT, {{2, 4}, {7, 2}, {1, 1, 5}}},
	extent_12 = {EXTENT, {{2, 4}, {6, 4}, {1, 1, 5}}},
	extent_16 = {EXTENT, {{2, 8}, {10, 4}, {1, 1, 5}}},
	extent_32 = {" " EXTENT " ei_lbrt=%u", {{12, 8}, {28, 4}, {10, 1, 5}, {20, 4}}},
	same_10 = {EXTENT " unmap=%u", {{2, 4}, {7, 2}, {1, 1, 5}, {1, 1, 3, 1}}},
	same_16 = {EXTENT " unmap=%u", {{2, 8}, {10, 4}, {1, 1, 5}, {1, 1, 3, 1}}},
	same_32 = {" " EXTENT " ei_lbrt=%u unmap=%u",
		   {{12, 8}, {28, 4}, {10, 1, 5}, {20, 4}, {10, 1, 3, 1}}},
	atomic = {"lba=%llu txlen=%u boundary_size=%u", {{2, 8}, {12, 2}, {10, 2}}},
	unmap = {"regions=%u", {{7, 2, 4, 28, 8}}},
	capacity = {" lba=%llu alloc_len=%u", {{2, 8}, {10, 4}}},
	maintenance = {" alloc_len=%u", {{6, 4}}},
	zone_report = {" zone=%llu alloc_len=%u options=%u partial=%u",
		       {{2, 8}, {10, 4}, {14, 1, 0, 6}, {14, 1, 7}}},
	zone = {" zone=%llu all=%u", {{2, 8}, {14, 1, 0, 1}}},

	transfer = {"slba=%llu, len=%u, ctrl=0x%x, dsmgmt=%u, reftag=%u",
		    {{0, 8}, {8, 2}, {10, 2}, {12, 4}, {16, 4}}},
	data_set = {"nr=%u, attributes=%u", {{0, 4}, {4, 4}}},
	delete_sq = {"sqid=%u", {{0, 2}}},
	create_sq = {"sqid=%u, qsize=%u, sq_flags=0x%x, cqid=%u", {{0, 2}, {2, 2}, {4, 2}, {6, 2}}},
	delete_cq = {"cqid=%u", {{0, 2}}},
	create_cq = {"cqid=%u, qsize=%u, cq_flags=0x%x, irq_vector=%u",
		     {{0, 2}, {2, 2}, {4, 2}, {6, 2}}},
	identify = {"cns=%u, ctrlid=%u", {{0, 1}, {2, 2}}},
	set_features = {"fid=0x%x, sv=0x%x, cdw11=0x%x", {{0, 1}, {3, 1, 7}, {4, 4}}},
	get_features = {"fid=0x%x, sel=0x%x, cdw11=0x%x", {{0, 1}, {1, 1, 0, 3}, {4, 4}}},
	set_property = {"attrib=%u, ofst=0x%x, value=0x%llx", {{0, 1}, {4, 4}, {8, 8}}},
	get_property = {"attrib=%u, ofst=0x%x", {{0, 1}, {4, 4}}},
	connection = {"recfmt=%u, qid=%u, sqsize=%u, cattr=%u, kato=%u",
		      {{0, 2}, {2, 2}, {4, 2}, {6, 1}, {8, 4}}};
/* clang-format on */

/* The first row that fits is taken. */
static const struct command commands[] = {
	{COMMANDS_SCSI, 0x28, ANY, NULL, &extent_10},
	{COMMANDS_SCSI, 0x2a, ANY, NULL, &extent_10},
	{COMMANDS_SCSI, 0x2f, ANY, NULL, &extent_10},
	{COMMANDS_SCSI, 0x88, ANY, NULL, &extent_16},
	{COMMANDS_SCSI, 0x8a, ANY, NULL, &extent_16},
	{COMMANDS_SCSI, 0x8f, ANY, NULL, &extent_16},
	{COMMANDS_SCSI, 0x08, ANY, NULL, &extent_6},
	{COMMANDS_SCSI, 0x0a, ANY, NULL, &extent_6},
	{COMMANDS_SCSI, 0xa8, ANY, NULL, &extent_12},
	{COMMANDS_SCSI, 0xaa, ANY, NULL, &extent_12},
	{COMMANDS_SCSI, 0xaf, ANY, NULL, &extent_12},
	{COMMANDS_SCSI, 0x41, ANY, NULL, &same_10},
	{COMMANDS_SCSI, 0x93, ANY, NULL, &same_16},
	{COMMANDS_SCSI, 0x9c, ANY, NULL, &atomic},
	{COMMANDS_SCSI, 0x42, ANY, NULL, &unmap},
	{COMMANDS_SCSI, 0x7f, 0x09, "READ_32", &extent_32},
	{COMMANDS_SCSI, 0x7f, 0x0a, "VERIFY_32", &extent_32},
	{COMMANDS_SCSI, 0x7f, 0x0b, "WRITE_32", &extent_32},
	{COMMANDS_SCSI, 0x7f, 0x0d, "WRITE_SAME_32", &same_32},
	{COMMANDS_SCSI, 0x9e, 0x10, "READ_CAPACITY_16", &capacity},
	{COMMANDS_SCSI, 0x9e, 0x12, "GET_LBA_STATUS", &capacity},
	{COMMANDS_SCSI, 0x9e, ANY, "UNKNOWN", &nothing},
	{COMMANDS_SCSI, 0xa3, 0x05, "REPORT_IDENTIFYING_INFORMATION", &maintenance},
	{COMMANDS_SCSI, 0xa3, 0x0a, "REPORT_TARGET_PORT_GROUPS", &maintenance},
	{COMMANDS_SCSI, 0xa3, 0x0b, "REPORT_ALIASES", &maintenance},
	{COMMANDS_SCSI, 0xa3, 0x0c, "REPORT_SUPPORTED_OPERATION_CODES", &maintenance},
	{COMMANDS_SCSI, 0xa3, 0x0d, "REPORT_SUPPORTED_TASK_MANAGEMENT_FUNCTIONS", &maintenance},
	{COMMANDS_SCSI, 0xa3, 0x0e, "REPORT_PRIORITY", &maintenance},
	{COMMANDS_SCSI, 0xa3, 0x0f, "REPORT_TIMESTAMP", &maintenance},
	{COMMANDS_SCSI, 0xa3, 0x10, "MANAGEMENT_PROTOCOL_IN", &maintenance},
	{COMMANDS_SCSI, 0xa3, ANY, "UNKNOWN", &nothing},
	{COMMANDS_SCSI, 0xa4, 0x06, "SET_IDENTIFYING_INFORMATION", &maintenance},
	{COMMANDS_SCSI, 0xa4, 0x0a, "SET_TARGET_PORT_GROUPS", &maintenance},
	{COMMANDS_SCSI, 0xa4, 0x0b, "CHANGE_ALIASES", &maintenance},
	{COMMANDS_SCSI, 0xa4, 0x0e, "SET_PRIORITY", &maintenance},
	{COMMANDS_SCSI, 0xa4, 0x0f, "SET_TIMESTAMP", &maintenance},
	{COMMANDS_SCSI, 0xa4, 0x10, "MANAGEMENT_PROTOCOL_OUT", &maintenance},
	{COMMANDS_SCSI, 0xa4, ANY, "UNKNOWN", &nothing},
	{COMMANDS_SCSI, 0x95, 0x00, "REPORT_ZONES", &zone_report},
	{COMMANDS_SCSI, 0x95, ANY, "UNKNOWN", &nothing},
	{COMMANDS_SCSI, 0x94, 0x01, "CLOSE_ZONE", &zone},
	{COMMANDS_SCSI, 0x94, 0x02, "FINISH_ZONE", &zone},
	{COMMANDS_SCSI, 0x94, 0x03, "OPEN_ZONE", &zone},
	{COMMANDS_SCSI, 0x94, 0x04, "RESET_WRITE_POINTER", &zone},
	{COMMANDS_SCSI, 0x94, ANY, "UNKNOWN", &nothing},
	{COMMANDS_NVME_IO, 0x01, ANY, NULL, &transfer},
	{COMMANDS_NVME_IO, 0x02, ANY, NULL, &transfer},
	{COMMANDS_NVME_IO, 0x08, ANY, NULL, &transfer},
	{COMMANDS_NVME_IO, 0x7d, ANY, NULL, &transfer},
	{COMMANDS_NVME_IO, 0x09, ANY, NULL, &data_set},
	{COMMANDS_NVME_ADMIN, 0x00, ANY, NULL, &delete_sq},
	{COMMANDS_NVME_ADMIN, 0x01, ANY, NULL, &create_sq},
	{COMMANDS_NVME_ADMIN, 0x04, ANY, NULL, &delete_cq},
	{COMMANDS_NVME_ADMIN, 0x05, ANY, NULL, &create_cq},
	{COMMANDS_NVME_ADMIN, 0x06, ANY, NULL, &identify},
	{COMMANDS_NVME_ADMIN, 0x09, ANY, NULL, &set_features},
	{COMMANDS_NVME_ADMIN, 0x0a, ANY, NULL, &get_features},
	{COMMANDS_NVME_FABRICS, 0x00, ANY, NULL, &set_property},
	{COMMANDS_NVME_FABRICS, 0x01, ANY, NULL, &connection},
	{COMMANDS_NVME_FABRICS, 0x04, ANY, NULL, &get_property},
};

static bool read_part(struct part part, struct bytes bytes, bool big_endian, uint64_t *value)
{
	uint64_t whole = 0;

	if (!part.size || (size_t)part.at + part.size > bytes.size)
		return false;
	for (size_t i = 0; i < part.size; i++)
		whole = whole << 8 |
			(uint8_t)bytes.data[part.at + (big_endian ? i : part.size - 1 - i)];
	whole = (whole - part.less) >> part.shift;
	*value = (part.bits ? whole & ((1ULL << part.bits) - 1) : whole) + part.more;
	return true;
}

static bool print_layout(const struct layout *layout, struct bytes bytes, bool big_endian,
			 struct buffer *out)
{
	const struct part *part = layout->parts;

	for (struct bytes rest = bytes_of(layout->text), literal; rest.size; part++) {
		struct conversion conversion;
		uint64_t value;

		if (!conversion_next(&rest, (struct abi){0}, &literal, &conversion) ||
		    !read_part(*part, bytes, big_endian, &value))
			return false;
		buffer_add(out, literal.data, literal.size);
		conversion_print_integer(&conversion, value, out);
	}
	return true;
}

static void print_other(enum command_set set, struct bytes bytes, struct buffer *out)
{
	if (set == COMMANDS_SCSI) {
		buffer_add_char(out, '-');
		return;
	}
	buffer_add_text(out, set == COMMANDS_NVME_FABRICS ? "specific=" : "cdw10=");
	print_hex_bytes((struct bytes){bytes.data, MIN(bytes.size, NVME_SPECIFIC_SIZE)}, " ", out);
}

bool print_command(enum command_set set, uint8_t opcode, struct bytes bytes, struct buffer *out)
{
	uint64_t action = ANY;

	read_part(opcode == SCSI_VARIABLE_LENGTH ? (struct part){8, 2} : (struct part){1, 1, 0, 5},
		  bytes, true, &action);
	for (const struct command *row = commands; row < commands + COUNT_OF(commands); row++) {
		if (row->set != set || row->opcode != opcode ||
		    (row->action != ANY && row->action != action))
			continue;
		buffer_add_text(out, row->name ? row->name : "");
		return print_layout(row->layout, bytes, set == COMMANDS_SCSI, out);
	}
	print_other(set, bytes, out);
	return true;
}
