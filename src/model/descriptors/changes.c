#include "model/descriptors/calls.h"
#include "model/descriptors/connections.h"

/* The trace may be of another architecture. These are the values of all but Alpha, PA-RISC and
 * SPARC. */
#define CLOSE_ON_EXEC 02000000
#define TEMPORARY_FILE 020000000
#define CONTROL_DUP 0
#define CONTROL_SET_FLAGS 2
#define CONTROL_DUP_CLOSE_ON_EXEC 1030
#define RANGE_UNSHARES 2
#define RANGE_CLOSES_ON_EXEC 4
#define UNSHARES_FILES 0x400
/* A new mount or user namespace does too. */
#define UNSHARES_DIRECTORY (0x200 | 0x20000 | 0x10000000)
/* FIOCLEX and FIONCLEX, each as on most architectures and as on POWER. */
#define IS_CLOSE_ON_EXEC_IOCTL(command) ((command) == 0x5451 || (command) == 0x20006601)
#define IS_KEEP_ON_EXEC_IOCTL(command) ((command) == 0x5450 || (command) == 0x20006602)

struct path call_path_at(struct descriptors *descriptors, const struct file_call *call,
			 enum direction end)
{
	const struct open_file *base = call->files[end];
	struct path unknown = {descriptors->unknown, strlen(UNKNOWN_FILE)};

	if (!call->names[end])
		return unknown;
	return path_join(descriptors->model->arena,
			 base && base->type == FILE_NAMED ? base->path : unknown, call->names[end],
			 call->has_followed_link || !descriptors->sees_links);
}

struct path call_path(struct descriptors *descriptors, const struct file_call *call)
{
	struct path path = call_path_at(descriptors, call, INWARD);
	bool is_temporary = call->kind->action == CALL_OPEN && !call->kind->close_on_exec &&
			    call_argument(call, call->kind->flags) & TEMPORARY_FILE;

	return is_temporary && call->names[INWARD]
		       ? path_join(descriptors->model->arena, path, "[tmpfile]", true)
		       : path;
}

static bool asks_close_on_exec(const struct file_call *call)
{
	uint32_t bit = call->kind->close_on_exec;

	return call_argument(call, call->kind->flags) & (bit ? bit : CLOSE_ON_EXEC);
}

static struct open_file *install(struct descriptors *descriptors, struct file_thread *thread,
				 int32_t fd, enum file_type type, struct path path)
{
	struct open_file *file = file_new(descriptors, type, path);

	descriptor_set(descriptors, thread, fd, file, asks_close_on_exec(&thread->call));
	/* The call holds it from here on, in place of the one that it was given. */
	file_release(descriptors, thread->call.files[OUTWARD]);
	return thread->call.files[OUTWARD] = file;
}

static struct open_file *create(struct descriptors *descriptors, struct file_thread *thread,
				int32_t fd)
{
	const char *name = thread->call.kind->creates;

	return install(descriptors, thread, fd,
		       strcmp(name, SOCKET_FILE) ? FILE_NAMED : FILE_SOCKET,
		       (struct path){arena_intern(descriptors->model->arena, bytes_of(name))});
}

static void set_close_on_exec(struct descriptors *descriptors, struct file_thread *thread,
			      bool closes)
{
	struct descriptor *descriptor =
		descriptor_find(descriptors, thread, (int32_t)call_argument(&thread->call, 1));

	if (descriptor)
		descriptor->closes_on_exec = closes;
}

static void close_range_of(struct descriptors *descriptors, struct file_thread *thread)
{
	const struct file_call *call = &thread->call;
	uint32_t flags = call_argument(call, call->kind->flags);

	descriptors_close_range(descriptors, thread, call_argument(call, 1), call_argument(call, 2),
				flags & RANGE_CLOSES_ON_EXEC);
}

/* Another thread may be given the number before a close returns. */
void change_at_entry(struct descriptors *descriptors, struct file_thread *thread)
{
	const struct file_call *call = &thread->call;
	enum call_action action = call->kind->action;
	int32_t fd = (int32_t)call_argument(call, 1);
	uint32_t command = call_argument(call, 2);

	if (action == CALL_CLOSE && fd >= 0)
		descriptor_set(descriptors, thread, fd, NULL, false);
	if (action == CALL_IOCTL &&
	    (IS_CLOSE_ON_EXEC_IOCTL(command) || IS_KEEP_ON_EXEC_IOCTL(command)))
		set_close_on_exec(descriptors, thread, IS_CLOSE_ON_EXEC_IOCTL(command));
}

/* A pipe's descriptors are in no other event. */
void change_at_install(struct descriptors *descriptors, struct file_thread *thread, int32_t fd)
{
	if (thread->call.kind && thread->call.kind->action == CALL_CREATE_TWO)
		create(descriptors, thread, fd);
	else
		descriptor_set(descriptors, thread, fd, NULL, false);
}

/* A snapshot may have found it still open after the call began. */
static void finish_close(struct descriptors *descriptors, struct file_thread *thread)
{
	int32_t fd = (int32_t)call_argument(&thread->call, 1);
	const struct descriptor *descriptor = descriptor_find(descriptors, thread, fd);

	if (descriptor && !descriptor->changed_at)
		descriptor_set(descriptors, thread, fd, NULL, false);
}

static void control(struct descriptors *descriptors, struct file_thread *thread, int32_t result)
{
	const struct file_call *call = &thread->call;
	uint32_t command = call_argument(call, 2);

	if (command == CONTROL_DUP || command == CONTROL_DUP_CLOSE_ON_EXEC)
		descriptor_set(descriptors, thread, result, call->files[INWARD],
			       command != CONTROL_DUP);
	else if (command == CONTROL_SET_FLAGS)
		set_close_on_exec(descriptors, thread, call_argument(call, 3) & 1);
}

static void finish_accept(struct descriptors *descriptors, struct file_thread *thread, int32_t fd)
{
	struct file_call *call = &thread->call;
	struct open_file *file = create(descriptors, thread, fd);

	file->accepted_at = descriptors->model->now;
	file->connection = take(call->accepted);
	file->address = call->address || !call->files[INWARD] ? call->address
							      : call->files[INWARD]->address;
}

static void unshare_tables(struct descriptors *descriptors, struct file_thread *thread,
			   bool of_files, bool of_directory)
{
	if (of_files)
		table_unshare(descriptors, thread, TABLE_OF_FILES);
	if (of_directory)
		table_unshare(descriptors, thread, TABLE_OF_DIRECTORY);
}

void change_at_return(struct descriptors *descriptors, struct file_thread *thread, int32_t result)
{
	struct file_call *call = &thread->call;
	uint64_t flags = call_argument(call, call->kind->flags);

	switch (call->kind->action) {
	case CALL_OPEN:
	case CALL_CHDIR:
		install(descriptors, thread,
			call->kind->action == CALL_OPEN ? result : WORKING_DIRECTORY, FILE_NAMED,
			call_path(descriptors, call));
		break;
	case CALL_CLOSE:
		finish_close(descriptors, thread);
		break;
	case CALL_CLOSE_RANGE:
		unshare_tables(descriptors, thread, flags & RANGE_UNSHARES, false);
		close_range_of(descriptors, thread);
		break;
	case CALL_DUP:
		if (result != (int32_t)call_argument(call, 1))
			descriptor_set(descriptors, thread, result, call->files[INWARD],
				       asks_close_on_exec(call));
		break;
	case CALL_FCNTL:
		control(descriptors, thread, result);
		break;
	case CALL_CREATE:
		create(descriptors, thread, result);
		break;
	case CALL_ACCEPT:
		finish_accept(descriptors, thread, result);
		break;
	case CALL_FCHDIR:
	case CALL_CHANGE_ROOT:
		descriptor_set(descriptors, thread, WORKING_DIRECTORY, call->files[INWARD], false);
		break;
	case CALL_UNSHARE:
		unshare_tables(descriptors, thread, flags & UNSHARES_FILES,
			       flags & UNSHARES_DIRECTORY);
		break;
	case CALL_SET_UP_ASYNCHRONOUS:
		descriptors->gaps.has_asynchronous_io = true;
		break;
	default:
		break;
	}
}
