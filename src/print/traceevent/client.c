#include "print/traceevent/client.h"

#include "base/cursor.h"
#include "print/conversion.h"
#include "print/traceevent/protocol.h"

#define PATIENCE_NS (2 * NS_PER_S)
#define CHILD_MEMORY (256 << 20)
/* A crash costs a new process, and a hang all the patience. These bound what a file can cost. */
#define HANG_AS_CRASHES 32
#define MOST_CRASHES_OF_KIND 32
#define MOST_CRASHES 256

struct kind {
	const struct format *format;
	struct buffer definition; /* the request */
	enum traceevent_use use;
	unsigned defined_in; /* which child has it */
	unsigned crashes;
};

struct traceevent {
	struct meta *meta;
	const struct warnings *warnings;
	struct text_server server;
	struct sandbox sandbox;
	struct buffer request, reply;
	struct map kinds; /* by event id */
	unsigned children, crashes;
	bool is_vetted, is_off;
};

struct traceevent *traceevent_new(struct meta *meta, const struct warnings *warnings)
{
	struct traceevent *client = calloc(1, sizeof(*client));

	if (!client)
		return NULL;
	client->server.meta = client->meta = meta;
	client->warnings = warnings;
	client->sandbox.job = (struct sandbox_job){"ktr-text",
						   text_server_serve,
						   &client->server,
						   .memory = CHILD_MEMORY,
						   .patience_ns = PATIENCE_NS,
						   .prepare = text_server_prepare};
	plugin_files_find(&client->server.files);
	return client;
}

void traceevent_free(struct traceevent *client)
{
	if (!client)
		return;
	sandbox_stop(&client->sandbox);
	map_each (slot, &client->kinds)
		buffer_free(&((struct kind *)slot->value)->definition);
	map_free_values(&client->kinds);
	plugin_files_free(&client->server.files);
	buffer_free(&client->request);
	buffer_free(&client->reply);
	free(client);
}

static int call(struct traceevent *client, const struct buffer *request, struct error *err)
{
	if (request->failed)
		return fail_memory(err);
	return sandbox_call(&client->sandbox, buffer_bytes(request), -1, &client->reply, err);
}

/* One that fails is left out from then on. */
static void load_plugin(struct traceevent *client, size_t index)
{
	struct plugin_file *file = &client->server.files.items[index];
	CLEANUP(buffer_free) struct buffer request = {0};
	struct error err;

	buffer_put_varint(&request, REQUEST_LOAD);
	buffer_put_varint(&request, index);

	bool has_died = call(client, &request, &err);

	file->is_left_out = has_died || client->reply.size;
	if (file->is_left_out && file->is_own)
		warn(client->warnings, "cannot load the plugin %s: %s", file->path,
		     has_died ? err.message : buffer_text(&client->reply));
}

/* Without a plugin, the library knows nothing that ktr does not. */
static bool have_child(struct traceevent *client)
{
	struct plugin_files *files = &client->server.files;
	struct error err;

	if (!client->is_vetted)
		client->is_off = !plugin_files_vet(files, client->warnings);
	client->is_vetted = true;
	while (!client->is_off && !client->sandbox.pid) {
		client->children++;
		client->is_off = sandbox_start(&client->sandbox, &err);
		if (client->is_off)
			warn(client->warnings, "libtraceevent's plugins are not used: %s",
			     err.message);
		for (size_t i = 0; client->sandbox.pid && i < files->count; i++)
			if (!files->items[i].is_left_out)
				load_plugin(client, i);
	}
	return !client->is_off;
}

static void note_failure(struct traceevent *client, struct kind *kind, const struct error *err)
{
	unsigned weight = err->code == ETIMEDOUT ? HANG_AS_CRASHES : 1;

	if (!kind->crashes)
		warn(client->warnings,
		     "libtraceevent or a plugin failed on %s: %s\n"
		     "Where it fails, the text is ktr's own. -N does without them.",
		     kind->format->full_name, err->message);
	kind->crashes += weight;
	client->crashes += weight;
	if (client->crashes >= MOST_CRASHES) {
		client->is_off = true;
		warn(client->warnings, "libtraceevent failed too often, and is asked no more");
	} else if (kind->crashes >= MOST_CRASHES_OF_KIND && kind->use) {
		kind->use = USE_NONE;
		warn(client->warnings, "libtraceevent is asked no more about %s",
		     kind->format->full_name);
	}
}

static bool ask(struct traceevent *client, struct kind *kind, const struct buffer *request,
		struct cursor *answer)
{
	pid_t child = client->sandbox.pid;
	struct error err;
	int status = call(client, request, &err);

	/* The sandbox replaces one that has ended between calls, and that one has no plugins. */
	if (!status && client->sandbox.pid != child) {
		sandbox_stop(&client->sandbox);
		status = fail(&err, "its process was killed");
	}
	if (status) {
		note_failure(client, kind, &err);
		return false;
	}
	*answer = cursor_over(buffer_bytes(&client->reply), false);
	return true;
}

/* Makes sure of a child that knows the kind. */
static bool define(struct traceevent *client, struct kind *kind)
{
	struct cursor answer;

	if (!have_child(client))
		return false;
	if (kind->defined_in != client->children) {
		kind->use = USE_NONE;
		if (ask(client, kind, &kind->definition, &answer))
			kind->use = cursor_varint_up_to(&answer, USE_HANDLER);
		kind->defined_in = client->children;
	}
	return kind->use;
}

/* The library is spared the event's own print format, which is what it crashes on. */
static void write_definition(struct buffer *out, const struct format *format, struct bytes calls,
			     bool has_gaps)
{
	const char *print = strstr(format->text, "print fmt:");

	buffer_put_varint(out, REQUEST_DEFINE);
	buffer_put_varint(out, calls.size > 0);
	buffer_put_varint(out, has_gaps);
	buffer_printf(out, "%s%c", format->system, 0);
	buffer_add(out, format->text,
		   print ? (size_t)(print - format->text) : strlen(format->text));
	calls = calls.size ? calls : bytes_of("\"\"");
	buffer_printf(out, "print fmt: %.*s\n%c", (int)calls.size, calls.data, 0);
}

enum traceevent_use traceevent_offer(struct traceevent *client, const struct format *format,
				     struct bytes calls, bool has_gaps)
{
	if (client->is_off || (!has_gaps && !client->server.files.has_own))
		return USE_NONE;
	struct kind *kind = map_obtain(&client->kinds, format->id, sizeof(*kind));

	if (!kind)
		return USE_NONE;
	if (kind->format == format)
		return kind->use;
	/* The library cannot forget the format that had this id. */
	if (kind->format)
		sandbox_stop(&client->sandbox);
	buffer_free(&kind->definition);
	*kind = (struct kind){format};
	write_definition(&kind->definition, format, calls, has_gaps);
	return define(client, kind) ? kind->use : USE_NONE;
}

static void note_task(struct traceevent *client, uint32_t pid)
{
	const struct task_note *task = map_get(&client->meta->tasks, pid);

	if (!task || !*task->comm)
		return;
	buffer_put_varint(&client->request, NOTE_TASK);
	buffer_put_varint(&client->request, pid);
	buffer_add(&client->request, task->comm, strlen(task->comm) + 1);
}

static void note_symbol(struct traceevent *client, uint64_t address, uint64_t ts)
{
	const struct symbol *symbol = symtab_find(&client->meta->kernel, address, ts);

	if (!symbol)
		return;
	buffer_put_varint(&client->request, NOTE_SYMBOL);
	buffer_put_varint(&client->request, address);
	buffer_put_varint(&client->request, symbol->start);
	buffer_printf(&client->request, "%s%c%s%c", symbol->name, 0, symbol->module, 0);
}

/* False for a record that is cut short, past whose end the library would read zeros. */
static bool write_event(struct traceevent *client, const struct kind *kind,
			const struct record *record, uint32_t cpu)
{
	const struct format *format = kind->format;
	const uint64_t numbers[] = {REQUEST_PRINT, kind->use, format->id, cpu, record->ts};

	client->request.size = 0;
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		buffer_put_varint(&client->request, numbers[i]);
	buffer_put_counted(&client->request, (struct bytes){record->data, record->size});
	note_task(client, field_number(format->pid, record));
	array_each (field, &format->fields) {
		if (field->shape != FIELD_NUMBER)
			continue;
		if (!field_fits(field, record))
			return false;
		if (ends_with(field->name, "pid"))
			note_task(client, field_number(field, record));
		else if (field->size == format->abi.long_size)
			note_symbol(client, field_number(field, record), record->ts);
	}
	return true;
}

enum traceevent_result traceevent_print(struct traceevent *client, const struct format *format,
					const struct record *record, uint32_t cpu,
					struct bytes *text)
{
	struct kind *kind = map_get(&client->kinds, format->id);
	struct cursor answer;

	if (!kind || !kind->use || !define(client, kind) ||
	    !write_event(client, kind, record, cpu) ||
	    !ask(client, kind, &client->request, &answer))
		return TEXT_FAILED;
	enum traceevent_result result = cursor_varint_up_to(&answer, TEXT_PREFIX);

	*text = cursor_bytes(&answer, MIN(answer.left, MAX_TEXT));
	return result;
}
