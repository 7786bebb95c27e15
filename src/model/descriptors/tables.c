/* Tables of descriptors, and who shares them. What a hole may have changed counts as unknown. */
#include "model/descriptors/connections.h"

/* The same on every architecture. */
#define SHARES_DIRECTORY 0x200
#define SHARES_FILES 0x400
#define IS_THREAD 0x10000
#define IO_URING_CLOSE 19

struct births {
	struct descriptors *descriptors;
	const struct field *child, *flags;
};

struct open_file *file_new(struct descriptors *descriptors, enum file_type type, struct path path)
{
	struct open_file *file = arena_new(descriptors->model->arena, struct open_file);

	*file = (struct open_file){1, type, path, path.text};
	return file;
}

struct open_file *file_hold(struct open_file *file)
{
	if (file)
		file->users++;
	return file;
}

void file_release(struct descriptors *descriptors, struct open_file *file)
{
	if (!file || --file->users)
		return;
	connection_release(descriptors->connections, file->connection);
	arena_delete(descriptors->model->arena, file);
}

static struct descriptor_table *table_new(struct descriptors *descriptors)
{
	struct descriptor_table *table = descriptors->spare_tables;

	if (table) {
		descriptors->spare_tables = table->next_spare;
	} else {
		table = arena_new(descriptors->model->arena, struct descriptor_table);
		table->descriptors = arena_map(descriptors->model->arena);
	}
	*table = (struct descriptor_table){1, table->descriptors};
	return table;
}

static struct descriptor_table *table_hold(struct descriptor_table *table)
{
	table->users++;
	return table;
}

static void table_release(struct descriptors *descriptors, struct descriptor_table *table)
{
	if (--table->users)
		return;
	map_each (slot, table->descriptors) {
		struct descriptor *descriptor = slot->value;

		file_release(descriptors, descriptor->file);
		arena_delete(descriptors->model->arena, descriptor);
	}
	map_free(table->descriptors);
	table->next_spare = descriptors->spare_tables;
	descriptors->spare_tables = table;
}

static struct descriptor *place_in(struct descriptors *descriptors, struct descriptor_table *table,
				   uint32_t fd)
{
	return arena_map_at(descriptors->model->arena, table->descriptors, fd,
			    sizeof(struct descriptor));
}

static struct descriptor_table *table_copy(struct descriptors *descriptors,
					   const struct descriptor_table *original)
{
	struct descriptor_table *table = table_new(descriptors);

	table->voided_at = original->voided_at;
	table->swept_at = original->swept_at;
	table->listed_at = original->listed_at;
	table->is_unseen = original->is_unseen;
	map_each (slot, original->descriptors) {
		const struct descriptor *descriptor = slot->value;

		if (file_hold(descriptor->file))
			*place_in(descriptors, table, slot->key) = *descriptor;
	}
	return table;
}

void table_unshare(struct descriptors *descriptors, struct file_thread *thread, int table)
{
	struct descriptor_table *shared = thread->tables[table];

	if (!shared)
		return;
	thread->tables[table] = table_copy(descriptors, shared);
	table_release(descriptors, shared);
}

static void join_process(struct file_thread *thread, struct file_process *process)
{
	thread->process = process;
	process->users++;
}

/* It has the tables of its first thread. */
static void found_process(struct descriptors *descriptors, struct file_thread *thread, int32_t tgid)
{
	struct file_process *process = arena_new(descriptors->model->arena, struct file_process);

	process->tgid = tgid;
	for (int i = 0; i < TABLES; i++)
		process->tables[i] = table_hold(thread->tables[i]);
	arena_require(descriptors->model->arena,
		      map_put(descriptors->processes, (uint32_t)tgid, process));
	join_process(thread, process);
}

static void leave_process(struct descriptors *descriptors, struct file_thread *thread)
{
	struct file_process *process = take(thread->process);

	if (!process || --process->users)
		return;
	if (map_get(descriptors->processes, (uint32_t)process->tgid) == process)
		map_remove(descriptors->processes, (uint32_t)process->tgid);
	for (int i = 0; i < TABLES; i++)
		table_release(descriptors, process->tables[i]);
	arena_delete(descriptors->model->arena, process);
}

void file_thread_release(struct descriptors *descriptors, struct file_thread *thread)
{
	for (int i = 0; thread->process && i < TABLES; i++)
		table_release(descriptors, take(thread->tables[i]));
	leave_process(descriptors, thread);
}

static struct file_thread *bare_thread(struct descriptors *descriptors, struct ktr_task *task)
{
	if (!task->thread->files)
		task->thread->files = thread_new(descriptors->model, task, struct file_thread);
	return task->thread->files;
}

struct file_thread *file_thread_of(struct descriptors *descriptors, struct ktr_task *task)
{
	struct file_thread *thread = bare_thread(descriptors, task);

	if (likely(thread->process) || !task->tgid)
		return thread;
	struct file_process *process = map_get(descriptors->processes, (uint32_t)task->tgid);

	for (int i = 0; i < TABLES; i++)
		thread->tables[i] =
			process ? table_hold(process->tables[i]) : table_new(descriptors);
	if (process)
		join_process(thread, process);
	else
		found_process(descriptors, thread, task->tgid);
	return thread;
}

static struct descriptor_table *table_with(const struct file_thread *thread, int32_t fd)
{
	return thread->tables[fd == WORKING_DIRECTORY ? TABLE_OF_DIRECTORY : TABLE_OF_FILES];
}

/* Whether every change to the descriptor since then is known. */
static bool is_watched_since(const struct descriptors *descriptors,
			     const struct descriptor_table *table, int32_t fd, uint64_t ts)
{
	const uint64_t *doubt = map_get(descriptors->doubts, (uint32_t)fd);

	return model_intact_since(descriptors->model, ts) && (!doubt || ts > *doubt) &&
	       ts >= MAX(table->voided_at, descriptors->all_in_doubt_at);
}

struct descriptor *descriptor_find(struct descriptors *descriptors, struct file_thread *thread,
				   int32_t fd)
{
	const struct descriptor_table *table = table_with(thread, fd);
	struct descriptor *descriptor = table ? map_get(table->descriptors, (uint32_t)fd) : NULL;

	return descriptor && descriptor->file &&
			       is_watched_since(descriptors, table, fd, descriptor->known_at)
		       ? descriptor
		       : NULL;
}

static bool awaits_snapshot(const struct descriptors *descriptors,
			    const struct descriptor_table *table, int32_t fd)
{
	const struct model *model = descriptors->model;

	return table && fd >= 0 && descriptors->has_snapshots &&
	       is_watched_since(descriptors, table, fd, model->now) &&
	       !(table->listed_at && model_intact_since(model, table->listed_at));
}

/* A snapshot comes a moment after the start, and the calls before it count for what it finds. */
struct open_file *descriptor_use(struct descriptors *descriptors, struct file_thread *thread,
				 int32_t fd)
{
	struct descriptor *descriptor = descriptor_find(descriptors, thread, fd);
	struct descriptor_table *table = table_with(thread, fd);

	if (likely(descriptor))
		return descriptor->file;
	if (!awaits_snapshot(descriptors, table, fd))
		return NULL;
	descriptor = place_in(descriptors, table, fd);
	/* One that was seen to close is something new, of which there may be no end. */
	if (descriptor->changed_at &&
	    model_intact_since(descriptors->model, descriptor->changed_at))
		return NULL;
	struct open_file *file =
		file_new(descriptors, FILE_AWAITED, (struct path){descriptors->unknown});

	file->key = memcpy(arena_alloc(descriptors->model->arena, sizeof(UNKNOWN_FILE)),
			   UNKNOWN_FILE, sizeof(UNKNOWN_FILE));
	descriptors_alias(descriptors, file->key, descriptors->unknown);
	file_release(descriptors, descriptor->file);
	*descriptor = (struct descriptor){file, descriptors->model->now, .closes_on_exec = true};
	return file;
}

void descriptor_set(struct descriptors *descriptors, struct file_thread *thread, int32_t fd,
		    struct open_file *file, bool closes_on_exec)
{
	struct descriptor_table *table = table_with(thread, fd);
	uint64_t now = descriptors->model->now;

	if (!table) {
		*(uint64_t *)arena_map_at(descriptors->model->arena, descriptors->doubts,
					  (uint32_t)fd, sizeof(now)) = now;
		return;
	}
	struct descriptor *descriptor = place_in(descriptors, table, fd);

	file_hold(file);
	file_release(descriptors, descriptor->file);
	*descriptor = (struct descriptor){file, now, now, closes_on_exec};
}

struct descriptor *descriptor_to_restate(struct descriptors *descriptors,
					 struct file_thread *thread, int32_t fd, uint64_t since)
{
	struct descriptor_table *table = table_with(thread, fd);

	if (!table || table->swept_at >= since || !is_watched_since(descriptors, table, fd, since))
		return NULL;
	struct descriptor *descriptor = place_in(descriptors, table, fd);

	if (descriptor->changed_at >= since)
		return NULL;
	if (!descriptor_find(descriptors, thread, fd)) {
		file_release(descriptors, descriptor->file);
		*descriptor = (struct descriptor){.known_at = since};
	}
	return descriptor;
}

static void close_descriptor(struct descriptors *descriptors, struct descriptor *descriptor)
{
	file_release(descriptors, take(descriptor->file));
	descriptor->changed_at = descriptors->model->now;
}

void descriptors_close_range(struct descriptors *descriptors, struct file_thread *thread,
			     uint32_t first, uint32_t last, bool only_on_exec)
{
	struct descriptor_table *table = thread->tables[TABLE_OF_FILES];

	if (!table) {
		descriptors->all_in_doubt_at =
			MAX(descriptors->all_in_doubt_at, descriptors->model->now);
		return;
	}
	table->swept_at = descriptors->model->now;
	map_each (slot, table->descriptors) {
		struct descriptor *descriptor = slot->value;

		if (slot->key < first || slot->key > last)
			continue;
		descriptor->closes_on_exec = true;
		if (!only_on_exec)
			close_descriptor(descriptors, descriptor);
	}
}

static void on_birth(void *context, const struct ktr_event *event)
{
	static const uint64_t shares[TABLES] = {SHARES_FILES, SHARES_DIRECTORY};
	const struct births *births = context;
	struct descriptors *descriptors = births->descriptors;
	struct ktr_task *task = task_in(event, births->child);
	uint64_t flags = number_in(event, births->flags);
	const struct file_thread *parent = file_thread_of(descriptors, event->task);
	struct file_thread *child = bare_thread(descriptors, task);

	if (child == parent || !parent->process)
		return;
	file_thread_release(descriptors, child);
	child->is_followed = parent->is_followed;
	for (int i = 0; i < TABLES; i++)
		child->tables[i] = flags & shares[i] ? table_hold(parent->tables[i])
						     : table_copy(descriptors, parent->tables[i]);
	if (flags & IS_THREAD)
		join_process(child, parent->process);
	else
		found_process(descriptors, child, task->pid);
}

/* The exec's own return would have shown, had the program been one that has such events. */
static bool has_run_unseen(struct descriptors *descriptors, const struct file_thread *thread)
{
	bool is_unseen = thread->process && thread->tables[TABLE_OF_FILES]->is_unseen;

	descriptors->gaps.has_32_bit_program |=
		is_unseen &&
		model_intact_since(descriptors->model, thread->tables[TABLE_OF_FILES]->swept_at);
	return is_unseen;
}

static void on_exec(void *context, const struct ktr_event *event)
{
	struct descriptors *descriptors = context;
	struct file_thread *thread = file_thread_of(descriptors, event->task);
	bool was_unseen = has_run_unseen(descriptors, thread);

	if (!thread->process)
		return;
	table_unshare(descriptors, thread, TABLE_OF_FILES);
	leave_process(descriptors, thread);
	found_process(descriptors, thread, event->task->pid);

	struct descriptor_table *table = thread->tables[TABLE_OF_FILES];

	table->swept_at = descriptors->model->now;
	map_each (slot, table->descriptors)
		if (((struct descriptor *)slot->value)->closes_on_exec)
			close_descriptor(descriptors, slot->value);
	for (int i = 0; was_unseen && i < TABLES; i++)
		thread->tables[i]->voided_at = descriptors->model->now;
	table->is_unseen = true;
}

static void on_death(void *descriptors, const struct ktr_event *event)
{
	has_run_unseen(descriptors, file_thread_of(descriptors, event->task));
}

/* Its event does not say which descriptor it is to close. */
static void on_io_uring_close(void *context, const struct ktr_event *event)
{
	struct descriptors *descriptors = context;
	struct file_thread *thread = file_thread_of(descriptors, event->task);

	if (thread->process &&
	    number_in(event, format_field(event->item.format, "opcode")) == IO_URING_CLOSE)
		thread->tables[TABLE_OF_FILES]->voided_at = descriptors->model->now;
}

void tables_start(struct descriptors *descriptors)
{
	struct model *model = descriptors->model;
	const struct format *birth = model_format(model, "task:task_newtask");
	struct births *births = arena_new(model->arena, struct births);

	*births = (struct births){descriptors, format_field(birth, "pid"),
				  format_field(birth, "clone_flags")};
	model_listen(model, birth, on_birth, births);
	model_listen(model, model_format(model, "sched:sched_process_exec"), on_exec, descriptors);
	model_listen(model, model_format(model, "sched:sched_process_exit"), on_death, descriptors);
	array_each (format, &model->meta->catalog.formats)
		if (starts_with((*format)->full_name, "io_uring:io_uring_submit_"))
			model_listen(model, *format, on_io_uring_close, descriptors);
}
