/* Signatures, layouts and constants, from the BTF type information that a kernel may carry. */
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
/* `size_of` is set for the size of a struct, and not for an enumerator. */
typedef void btf_visitor(void *context, const char *name, bool size_of, int64_t value);
/* A module's names go on from those of `base`, which is NULL for the kernel's own. */
void btf_each_constant(const struct btf *btf, const struct btf *base, btf_visitor *visit,
		       void *context);
void btf_free(struct btf *btf);
