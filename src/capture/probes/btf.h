/* The signatures of kernel functions and the layout of structs, from the BTF type information that
 * a kernel may carry. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "symbols/user/call_abi.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* A zeroed one knows no function. */
struct btf {
	struct buffer file;
	struct bytes strings;
	ARRAY(struct bytes) types; /* by id, less one */
};

/* Leaves it empty if the file is absent or not understood. */
void btf_load(struct btf *btf, const char *path);
/* False if there is no such function. Names last as long as `btf`. */
bool btf_signature(const struct btf *btf, const char *function, const struct call_abi *abi,
		   struct signature *signature);
/* Of "STRUCT.MEMBER[.MEMBER...]", in bytes. */
bool btf_offset(const struct btf *btf, struct bytes path, uint64_t *offset);
void btf_free(struct btf *btf);
