/*
 * SCSI and NVMe commands, in the kernel's words. libtraceevent has nothing for NVMe, and its SCSI
 * plugin gets blocks from 2^31 on wrong.
 */
#pragma once

#include "base/buffer.h"

enum command_set {
	COMMANDS_SCSI,
	COMMANDS_NVME_IO,
	COMMANDS_NVME_ADMIN,
	COMMANDS_NVME_FABRICS,
};

/* `bytes` is SCSI's whole block, or NVMe's from dword 10. False if they are too few. */
bool print_command(enum command_set set, uint8_t opcode, struct bytes bytes, struct buffer *out);
