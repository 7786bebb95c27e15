/* What unwinding needs to know of a processor. Registers go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_REGISTERS 33

struct machine {
	uint16_t elf_machine;
	uint8_t register_count; /* the program counter is the last */
	uint8_t sp, fp;
	/* A call pushes its return address, so a frame record is always at the top of its frame. */
	bool call_pushes;
	uint64_t code_mask;               /* takes a signature off a return address */
	uint64_t perf_mask;               /* sample_regs_user */
	uint8_t from_perf[MAX_REGISTERS]; /* the registers, in the order in which perf gives them */
};

extern const struct machine machine_x86_64, machine_arm64;

/* NULL where only frame pointers can be followed. */
const struct machine *machine_of_host(void);

static inline unsigned machine_pc(const struct machine *machine)
{
	return machine->register_count - 1;
}
