/* What a system call is about, in words. */
#include "model/descriptors/calls.h"
#include "model/descriptors/connections.h"

/* AT_EMPTY_PATH */
#define MAY_LACK_PATH 0x1000

static const char *name_file(struct descriptors *descriptors, const struct open_file *file)
{
	if (!file)
		return descriptors->unknown;
	const char *ends = connection_text(descriptors->connections, file->connection);

	if (ends)
		return ends;
	return file->address ? file->address : file->path.text;
}

static const char *name_paths(struct descriptors *descriptors, const struct file_call *call)
{
	const struct call_kind *kind = call->kind;

	if (!call->names[INWARD])
		return kind->action == CALL_PATH && call_argument(call, kind->flags) & MAY_LACK_PATH
			       ? name_file(descriptors, call->files[INWARD])
			       : NULL;
	const char *path = call_path(descriptors, call).text;

	if (kind->action != CALL_RENAME)
		return path;
	return arena_format(descriptors->model->arena, "%s to %s", path,
			    call_path_at(descriptors, call, OUTWARD).text);
}

const char *call_subject(struct descriptors *descriptors, const struct file_call *call,
			 bool has_succeeded)
{
	const struct call_kind *kind = call->kind;

	if (call_takes_path(kind))
		return name_paths(descriptors, call);
	if (kind->action == CALL_COPY)
		return arena_format(descriptors->model->arena, "%s to %s",
				    name_file(descriptors, call->files[INWARD]),
				    name_file(descriptors, call->files[OUTWARD]));
	if (kind->action == CALL_ADDRESS && call->address)
		return call->address;
	return kind->fd ? name_file(descriptors, call->files[has_succeeded ? OUTWARD : INWARD])
			: NULL;
}
