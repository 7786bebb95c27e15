/* What the recorder found in /proc. It only fills in what the calls have not told. */
#include "model/descriptors/connections.h"

#define ANONYMOUS "anon_inode:"

struct snapshot_reader {
	struct descriptors *descriptors;
	const struct field *fd, *since, *closes_on_exec, *path, *state, *bits;
	struct ends_fields ends;
};

static struct file_thread *thread_in(const struct snapshot_reader *reader,
				     const struct ktr_event *event)
{
	struct file_thread *thread = file_thread_of(reader->descriptors, event->task);

	thread->is_followed = true;
	return thread;
}

/* NULL if the event is out of date. */
static struct open_file *restate(const struct snapshot_reader *reader,
				 const struct ktr_event *event, enum file_type type,
				 const char *name)
{
	struct descriptors *descriptors = reader->descriptors;
	int32_t fd = (int32_t)number_in(event, reader->fd);
	struct descriptor *descriptor = descriptor_to_restate(descriptors, thread_in(reader, event),
							      fd, number_in(event, reader->since));

	if (!descriptor)
		return NULL;
	if (!descriptor->file)
		descriptor->file = file_new(descriptors, type, (struct path){name});
	else if (descriptor->file->type == FILE_AWAITED)
		descriptors_alias(descriptors, descriptor->file->key, name);
	else if (!starts_with(descriptor->file->path.text, UNKNOWN_FILE))
		return descriptor->file;
	descriptor->file->type = type;
	descriptor->file->path = (struct path){descriptor->file->key = name};
	descriptor->closes_on_exec = number_in(event, reader->closes_on_exec);
	return descriptor->file;
}

/* "pipe:[123]" gives "[pipe]", and "anon_inode:[eventfd]" "[eventfd]". */
static const char *name_of(struct arena *arena, const char *link)
{
	if (starts_with(link, "/memfd:"))
		link++;
	if (*link == '/')
		return link;
	if (starts_with(link, ANONYMOUS))
		link += strlen(ANONYMOUS);
	link += *link == '[';
	return arena_format(arena, "[%.*s]", (int)strcspn(link, ":]"), link);
}

static void on_descriptor(void *context, const struct ktr_event *event)
{
	const struct snapshot_reader *reader = context;
	struct arena *arena = reader->descriptors->model->arena;
	struct bytes link = field_string(reader->path, &event->item.record);
	const char *colon = memchr(link.data, ':', link.size);

	/* Inodes' numbers would fill the memory. */
	if (colon && *link.data != '/' &&
	    !bytes_equal((struct bytes){link.data, colon + 1 - link.data}, ANONYMOUS))
		link.size = colon - link.data;
	if (!link.size)
		return;
	const char *name = name_of(arena, arena_intern(arena, link));

	reader->descriptors->gaps.has_asynchronous_io |= !strcmp(name, "[io_uring]");
	restate(reader, event, strcmp(name, SOCKET_FILE) ? FILE_NAMED : FILE_SOCKET, name);
}

static void on_tcp_socket(void *context, const struct ktr_event *event)
{
	const struct snapshot_reader *reader = context;
	struct descriptors *descriptors = reader->descriptors;
	struct open_file *file = restate(reader, event, FILE_SOCKET,
					 arena_format(descriptors->model->arena, SOCKET_FILE));
	struct ends ends = ends_in(event, &reader->ends);

	if (file && file->type == FILE_SOCKET)
		connections_restate(descriptors->connections, event, file, &ends,
				    number_in(event, reader->state));
}

/* It follows the process's descriptors. */
static void on_process(void *context, const struct ktr_event *event)
{
	const struct snapshot_reader *reader = context;
	struct descriptor_table *table = thread_in(reader, event)->tables[TABLE_OF_FILES];

	if (!table)
		return;
	table->listed_at = number_in(event, reader->since);
	if (number_in(event, reader->bits) == 32 && event->model->meta->abi.long_size == 8)
		table->is_unseen = reader->descriptors->gaps.has_32_bit_program = true;
}

static void on_blocked_call(void *context, const struct ktr_event *event)
{
	const struct snapshot_reader *reader = context;
	struct file_thread *thread = thread_in(reader, event);

	thread->was_blocked = !thread->has_called;
	thread->blocked_on = number_in(event, reader->fd);
	thread->blocked_since = number_in(event, reader->since);
}

static bool listen_to(struct descriptors *descriptors, const char *name, event_handler *handle)
{
	const struct format *format = model_format(descriptors->model, name);
	struct snapshot_reader *reader =
		arena_new(descriptors->model->arena, struct snapshot_reader);

	*reader = (struct snapshot_reader){descriptors,
					   format_field(format, "fd"),
					   format_field(format, "since"),
					   format_field(format, "close_on_exec"),
					   format_field(format, "path"),
					   format_field(format, "state"),
					   format_field(format, "bits"),
					   ends_fields_of(format)};
	model_listen(descriptors->model, format, handle, reader);
	return format;
}

void snapshots_start(struct descriptors *descriptors)
{
	descriptors->has_snapshots = listen_to(descriptors, "ktr:descriptor", on_descriptor);
	listen_to(descriptors, "ktr:tcp_socket", on_tcp_socket);
	listen_to(descriptors, "ktr:process", on_process);
	listen_to(descriptors, "ktr:blocked_call", on_blocked_call);
}
