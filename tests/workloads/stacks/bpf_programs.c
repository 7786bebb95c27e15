/* Loads a BPF program under the given name, runs it once, and holds it while a command runs. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct bpf_insn code[] = {
	{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_numa_node_id},
	{.code = BPF_JMP | BPF_EXIT},
};

int main(int count, char **words)
{
	static union bpf_attr load, run;
	static char packet[64];

	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof(code) / sizeof(*code);
	load.license = (uintptr_t) "GPL";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", words[1]);
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) || system(words[2]);
}
