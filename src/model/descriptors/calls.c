/* Pairs the events of system calls, finds their files, and makes the spans `file`. */
#include "model/descriptors/calls.h"

#include "model/descriptors/connections.h"

#define HIGHEST_ERROR 4095
/* MSG_PEEK and MSG_ERRQUEUE */
#define TAKES_NOTHING 0x2002
/* A path that the kernel has cut is at least this long, and ends in dots. */
#define SHORTEST_CUT_PATH 128

/* One kind of event. */
struct gate {
	struct descriptors *descriptors;
	const struct call_kind *kind;
	const struct field *arguments[CALL_ARGUMENTS];
	const struct field *copies[DIRECTIONS], *result;
};

/* One of the probes that tell more of a call. */
struct aside {
	struct descriptors *descriptors;
	const struct field *value, *length;
};

static void end_call(struct descriptors *descriptors, struct file_call *call)
{
	for (int i = 0; i < DIRECTIONS; i++)
		file_release(descriptors, call->files[i]);
	connection_release(descriptors->connections, call->accepted);
	*call = (struct file_call){0};
}

/* `end` is NULL if the call's return is missing. */
static void emit(struct descriptors *descriptors, const struct file_call *call,
		 const struct ktr_event *end, int64_t result, struct ktr_file_call details)
{
	struct audience *audience = spans_audience(descriptors->model, SPAN_FILE);
	bool has_failed = result < 0 && result >= -HIGHEST_ERROR;
	struct opening opening = call->opening;
	const char *name = details.path;

	if (!audience->listeners.count)
		return;
	details.has_result = end;
	details.error = has_failed ? (int)-result : 0;
	if (!has_failed && (details.operation == KTR_READ || details.operation == KTR_WRITE))
		details.bytes = result;
	span_close(
		descriptors->model, audience, &opening, end,
		&(struct ktr_span){.name = strcmp(name, UNKNOWN_FILE) ? name : descriptors->unknown,
				   .result = result,
				   .file = &details});
}

static void emit_on(struct descriptors *descriptors, const struct file_call *call,
		    const struct ktr_event *end, int64_t result, enum ktr_file_operation operation)
{
	const struct open_file *file = call->files[operation == KTR_WRITE ? OUTWARD : INWARD];

	if (!file || file->type != FILE_SOCKET)
		emit(descriptors, call, end, result,
		     (struct ktr_file_call){file ? file->key : descriptors->unknown, operation});
}

static void emit_spans(struct descriptors *descriptors, const struct file_call *call,
		       const struct ktr_event *end, int64_t result)
{
	enum call_action action = call->kind->action;

	if (action == CALL_OPEN)
		emit(descriptors, call, end, result,
		     (struct ktr_file_call){end && result >= 0 ? call->files[OUTWARD]->key
							       : call_path(descriptors, call).text,
					    KTR_OPEN});
	if (action == CALL_READ || action == CALL_COPY)
		emit_on(descriptors, call, end, result, KTR_READ);
	if (action == CALL_WRITE || action == CALL_COPY)
		emit_on(descriptors, call, end, result, KTR_WRITE);
	if (action == CALL_SYNC)
		emit_on(descriptors, call, end, result, KTR_SYNC);
}

static void abandon_call(struct descriptors *descriptors, struct file_call *call)
{
	if (call->kind)
		emit_spans(descriptors, call, NULL, 0);
	end_call(descriptors, call);
}

static void note_subject(struct descriptors *descriptors, const struct file_call *call,
			 bool has_succeeded)
{
	if (unlikely(descriptors->keeps_subjects))
		descriptors->subject = call_subject(descriptors, call, has_succeeded);
}

static struct file_thread *caller_of(struct descriptors *descriptors, const struct ktr_event *event)
{
	struct file_thread *thread = file_thread_of(descriptors, event->task);

	thread->is_followed = thread->has_called = true;
	if (thread->process)
		thread->tables[TABLE_OF_FILES]->is_unseen = false;
	return thread;
}

/* Without such an argument, a path starts from the working directory. */
static int32_t descriptor_in(const struct file_call *call, uint8_t argument)
{
	return argument ? (int32_t)call_argument(call, argument) : WORKING_DIRECTORY;
}

static void hold_files(struct descriptors *descriptors, struct file_thread *thread)
{
	struct file_call *call = &thread->call;
	const struct call_kind *kind = call->kind;
	int32_t fd = descriptor_in(call, kind->fd);
	bool has_two = kind->action == CALL_COPY || kind->action == CALL_RENAME;

	if (!call_takes_path(kind) && fd < 0)
		return;
	/* Programs close all that may be open, which are not worth waiting for. */
	if (kind->action == CALL_CLOSE && !descriptor_find(descriptors, thread, fd))
		return;
	call->files[INWARD] = file_hold(descriptor_use(descriptors, thread, fd));
	call->files[OUTWARD] = file_hold(
		has_two ? descriptor_use(descriptors, thread, descriptor_in(call, kind->second_fd))
			: call->files[INWARD]);
}

static void take_name(struct descriptors *descriptors, struct file_call *call, enum direction end,
		      const struct ktr_event *event, const struct field *field)
{
	bool is_only_listed = call->kind->action == CALL_PATH || call->kind->action == CALL_RENAME;
	struct bytes name = field_string(field, &event->item.record);

	if (name.size && (descriptors->keeps_subjects || !is_only_listed))
		call->names[end] = arena_intern(descriptors->model->arena, name);
}

static void on_enter(void *context, const struct ktr_event *event)
{
	const struct gate *gate = context;
	struct descriptors *descriptors = gate->descriptors;
	struct file_thread *thread = caller_of(descriptors, event);
	struct file_call *call = &thread->call;

	abandon_call(descriptors, call);
	thread->was_blocked = false;
	call->kind = gate->kind;
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		call->arguments[i] = number_in(event, gate->arguments[i]);
	span_open(&call->opening, event);
	hold_files(descriptors, thread);
	for (enum direction i = 0; i < DIRECTIONS && gate->copies[i]; i++)
		take_name(descriptors, call, i, event, gate->copies[i]);
	note_subject(descriptors, call, false);
	change_at_entry(descriptors, thread);
	/* Its return is not recorded. */
	if (gate->kind->action == CALL_IOCTL)
		end_call(descriptors, call);
}

/* Of the call that the thread was in when the recording began, or NULL. */
static struct open_file *file_blocked_on(struct descriptors *descriptors,
					 struct file_thread *thread)
{
	if (!thread->was_blocked || !model_intact_since(descriptors->model, thread->blocked_since))
		return NULL;
	struct open_file *file = descriptor_use(descriptors, thread, thread->blocked_on);

	return file && !descriptor_find(descriptors, thread, thread->blocked_on)->changed_at ? file
											     : NULL;
}

static bool is_under_way(const struct descriptors *descriptors, const struct file_call *call)
{
	return call->kind && model_intact_since(descriptors->model, call->opening.ts);
}

struct open_file *socket_under_way(struct descriptors *descriptors, struct file_thread *thread,
				   enum direction direction)
{
	struct open_file *file =
		is_under_way(descriptors, &thread->call) ? thread->call.files[direction] : NULL;

	return file && file->type != FILE_NAMED ? file : NULL;
}

/* For a return whose entry is missing. Its arguments are unknown, so flags count as set. */
static void make_up_entry(struct descriptors *descriptors, struct file_thread *thread,
			  const struct call_kind *kind)
{
	struct file_call *call = &thread->call;

	/* Otherwise it keeps what probes have told of this one. */
	if (call->kind)
		abandon_call(descriptors, call);
	call->kind = kind;
	if (kind->creates || kind->action == CALL_OPEN)
		memset(call->arguments, 0xff, sizeof(call->arguments));
	if (kind->fd != 1 && kind->second_fd != 1)
		return;
	struct open_file *file = file_blocked_on(descriptors, thread);

	if (kind->fd == 1)
		call->files[INWARD] = file_hold(file);
	if (kind->action != CALL_COPY || kind->second_fd == 1)
		call->files[OUTWARD] = file_hold(file);
}

static void count_bytes(struct descriptors *descriptors, const struct file_call *call,
			const struct ktr_event *event, uint64_t bytes)
{
	enum call_action action = call->kind->action;
	bool moves[DIRECTIONS] = {
		[INWARD] = action == CALL_READ || action == CALL_COPY ||
			   (action == CALL_RECEIVE &&
			    !(call_argument(call, call->kind->flags) & TAKES_NOTHING)),
		[OUTWARD] = action == CALL_WRITE || action == CALL_COPY || action == CALL_SEND,
	};

	for (enum direction i = 0; i < DIRECTIONS; i++)
		if (moves[i] && !call->is_counted[i] && call->files[i] &&
		    call->files[i]->type != FILE_NAMED)
			connections_count_call(descriptors->connections, event, call->files[i], i,
					       bytes);
}

/* These make a descriptor or a directory that is right whatever the arguments were. */
static bool needs_no_entry(const struct call_kind *kind)
{
	return kind->creates || kind->action == CALL_OPEN || kind->action == CALL_CHDIR ||
	       kind->action == CALL_FCHDIR;
}

static bool has_cut_path(const struct file_call *call)
{
	const char *name = call->names[INWARD];

	return name && !call->probed_names && strlen(name) >= SHORTEST_CUT_PATH &&
	       ends_with(name, "...");
}

static void on_return(void *context, const struct ktr_event *event)
{
	const struct gate *gate = context;
	struct descriptors *descriptors = gate->descriptors;
	struct file_thread *thread = caller_of(descriptors, event);
	struct file_call *call = &thread->call;
	int64_t result = sign_extend(number_in(event, gate->result), gate->result->size);
	bool has_entry = call->kind == gate->kind && is_under_way(descriptors, call);

	if (!has_entry)
		make_up_entry(descriptors, thread, gate->kind);
	thread->was_blocked = false;
	if (result >= 0 && (has_entry || needs_no_entry(gate->kind)))
		change_at_return(descriptors, thread, (int32_t)result);
	if (result > 0)
		count_bytes(descriptors, call, event, result);
	descriptors->gaps.has_cut_paths |= has_cut_path(call);
	note_subject(descriptors, call, result >= 0);
	emit_spans(descriptors, call, event, result);
	end_call(descriptors, call);
}

/* The call that a probe's event is part of, if that takes a path. */
static struct file_call *call_around(const struct aside *aside, const struct ktr_event *event)
{
	struct file_call *call = &file_thread_of(aside->descriptors, event->task)->call;

	return call->kind && call_takes_path(call->kind) ? call : NULL;
}

/* The call's own names come first. A file system may then look up others. */
static void take_probed_name(const struct aside *aside, const struct ktr_event *event, bool of_open)
{
	struct file_call *call = call_around(aside, event);

	if (call && of_open == (call->kind->action == CALL_OPEN) &&
	    call->probed_names <= (call->kind->action == CALL_RENAME))
		take_name(aside->descriptors, call, call->probed_names++, event, aside->value);
}

static void on_open_path(void *aside, const struct ktr_event *event)
{
	take_probed_name(aside, event, true);
}

static void on_lookup_path(void *aside, const struct ktr_event *event)
{
	take_probed_name(aside, event, false);
}

static void on_link(void *aside, const struct ktr_event *event)
{
	struct file_call *call = call_around(aside, event);

	if (call)
		call->has_followed_link = true;
}

static void on_install(void *context, const struct ktr_event *event)
{
	const struct aside *aside = context;

	change_at_install(aside->descriptors, file_thread_of(aside->descriptors, event->task),
			  (int32_t)number_in(event, aside->value));
}

static void on_address(void *context, const struct ktr_event *event)
{
	const struct aside *aside = context;
	struct descriptors *descriptors = aside->descriptors;
	struct file_call *call = &file_thread_of(descriptors, event->task)->call;
	struct bytes address = field_bytes(aside->value, &event->item.record);

	if (!descriptors->keeps_subjects)
		return;
	address.size = MIN(address.size, number_in(event, aside->length));
	descriptors->subject = call->address = sockaddr_text(descriptors->model->arena, address,
							     event->item.format->abi.big_endian);
	if (call->kind && call->kind->action == CALL_ADDRESS && call->files[INWARD])
		call->files[INWARD]->address = call->address;
}

static void retire(void *descriptors, struct ktr_task *task)
{
	if (!task->thread->files)
		return;
	abandon_call(descriptors, &task->thread->files->call);
	file_thread_release(descriptors, task->thread->files);
}

/* The first field is the call's number. The kernel's copies of strings follow the arguments. */
static void listen_to_call(struct descriptors *descriptors, const struct format *format,
			   const char *prefix, event_handler *handle)
{
	struct gate gate = {descriptors, .result = format_field(format, "ret")};
	size_t count = 0, copies = 0;

	if (!starts_with(format->full_name, prefix) || (handle == on_return && !gate.result) ||
	    !(gate.kind = call_kind_named(format->full_name + strlen(prefix))))
		return;
	array_each (field, &format->fields) {
		if (field->shape == FIELD_STRING && call_takes_path(gate.kind) &&
		    copies < DIRECTIONS)
			gate.copies[copies++] = field;
		else if (field > format->fields.items && count < CALL_ARGUMENTS)
			gate.arguments[count++] = field;
	}
	descriptors->gaps.lacks_paths &= !copies;
	model_listen(
		descriptors->model, format, handle,
		memcpy(arena_new(descriptors->model->arena, struct gate), &gate, sizeof(gate)));
}

static bool listen_to_probe(struct descriptors *descriptors, const char *name, const char *field,
			    event_handler *handle)
{
	const struct format *format = needed_probe(descriptors->model->meta, name);
	struct aside *aside = arena_new(descriptors->model->arena, struct aside);

	*aside = (struct aside){descriptors, format_field(format, field),
				format_field(format, "length")};
	model_listen(descriptors->model, format, handle, aside);
	return format;
}

void file_calls_start(struct descriptors *descriptors)
{
	struct ktr_descriptor_gaps *gaps = &descriptors->gaps;

	gaps->lacks_paths = !listen_to_probe(descriptors, "open_path", "path", on_open_path);
	gaps->lacks_pipes = !listen_to_probe(descriptors, "fd_install", "fd", on_install);
	descriptors->sees_links = listen_to_probe(descriptors, "follow_link", "", on_link);
	listen_to_probe(descriptors, "lookup_path", "path", on_lookup_path);
	listen_to_probe(descriptors, "socket_address", "address", on_address);
	array_each (format, &descriptors->model->meta->catalog.formats) {
		listen_to_call(descriptors, *format, "syscalls:sys_enter_", on_enter);
		listen_to_call(descriptors, *format, "syscalls:sys_exit_", on_return);
	}
	model_at_retirement(descriptors->model, retire, descriptors);
}
