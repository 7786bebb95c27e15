/* The process in which libtraceevent and its plugins run. It frees nothing at its end. */
#include <dlfcn.h>
#include <event-parse.h>

#include "base/cursor.h"
#include "print/conversion.h"
#include "print/traceevent/protocol.h"

/* The library follows a dynamic field's 16-bit offset and length wherever they lead. */
#define RECORD_ROOM (MAX_RECORD_SIZE + (2 << 16))

struct loaded_plugin {
	tep_plugin_load_func load; /* NULL if there is a problem */
	char *problem;
};

struct symbol_note {
	uint64_t address, start;
	const char *name, *module;
};

struct served_text {
	struct tep_handle *tep;
	struct trace_seq text;
	bool has_strings;
	ARRAY(struct symbol_note) symbols; /* of the event that is being printed */
	char record[RECORD_ROOM];
	struct loaded_plugin plugins[];
};

static char *resolve(void *context, unsigned long long *address, char **module)
{
	struct served_text *served = context;

	array_each (symbol, &served->symbols) {
		if (symbol->address == *address) {
			*address = symbol->start;
			*module = *symbol->module ? (char *)symbol->module : NULL;
			return (char *)symbol->name;
		}
	}
	return NULL;
}

static struct loaded_plugin open_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	tep_plugin_load_func load =
		library ? (tep_plugin_load_func)dlsym(library, TEP_PLUGIN_LOADER_NAME) : NULL;
	const char *problem = load ? NULL : dlerror();

	return (struct loaded_plugin){load, problem ? strdup(problem) : NULL};
}

/* Once confined, the process can map no code. The plugins' loaders wait until then. */
void text_server_prepare(void *context)
{
	struct text_server *server = context;
	struct served_text *served =
		calloc(1, sizeof(*served) + server->files.count * sizeof(*served->plugins));

	server->served = served;
	if (!served || !(served->tep = tep_alloc()))
		return;
	trace_seq_init(&served->text);
	tep_set_long_size(served->tep, server->meta->abi.long_size);
	tep_set_file_bigendian(served->tep,
			       server->meta->abi.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_function_resolver(served->tep, resolve, served);
	for (size_t i = 0; i < server->files.count; i++)
		if (!server->files.items[i].is_left_out)
			served->plugins[i] = open_plugin(server->files.items[i].path);
}

static void load(struct served_text *served, size_t index, struct buffer *reply)
{
	const struct loaded_plugin *plugin = &served->plugins[index];

	if (plugin->load)
		plugin->load(served->tep);
	else
		buffer_add_text(reply, plugin->problem ? plugin->problem : "it has no loader");
}

static const void *file_of(const void *code)
{
	Dl_info about;

	return dladdr(code, &about) ? about.dli_fbase : NULL;
}

static bool is_own_handler(const struct text_server *server, tep_event_handler_func handler)
{
	for (size_t i = 0; i < server->files.count; i++) {
		tep_plugin_load_func loader = server->served->plugins[i].load;

		if (loader && server->files.items[i].is_own &&
		    file_of((const void *)loader) == file_of((const void *)handler))
			return true;
	}
	return false;
}

/* They come from the trace, so this waits until the process is confined. */
static void add_kernel_strings(struct served_text *served, const struct meta *meta)
{
	served->has_strings = true;
	map_each (slot, &meta->printk)
		if (*(const char *)slot->value) /* the library looks before an empty one */
			tep_register_print_string(served->tep, slot->value, slot->key);
}

static enum traceevent_use define(const struct text_server *server, struct cursor *in)
{
	bool has_calls = cursor_varint(in), has_gaps = cursor_varint(in);
	const char *system = cursor_string(in), *text = cursor_string(in);
	struct tep_event *event = NULL;

	if (!server->served->has_strings)
		add_kernel_strings(server->served, server->meta);
	if (tep_parse_format(server->served->tep, &event, text, strlen(text), system) || !event)
		return USE_NONE;
	/* print() calls it itself. */
	event->flags |= TEP_EVENT_FL_NOHANDLE;
	if (event->handler && is_own_handler(server, event->handler))
		return USE_HANDLER;
	if (has_calls && !(event->flags & TEP_EVENT_FL_FAILED))
		return USE_CALLS;
	return event->handler && has_gaps ? USE_HANDLER : USE_NONE;
}

static void take_notes(struct served_text *served, struct cursor *in)
{
	served->symbols.count = 0;
	while (in->left) {
		enum text_note note = cursor_varint(in);
		uint64_t key = cursor_varint(in);

		if (note == NOTE_TASK) {
			const char *name = cursor_string(in);

			if (strcmp(tep_data_comm_from_pid(served->tep, (int)key), name) != 0)
				tep_override_comm(served->tep, name, (int)key);
			continue;
		}
		struct symbol_note symbol = {key, cursor_varint(in)};

		symbol.name = cursor_string(in);
		symbol.module = cursor_string(in);
		(void)array_add(&served->symbols, symbol);
	}
}

static enum traceevent_result run(struct served_text *served, enum traceevent_use use,
				  struct tep_event *event, struct tep_record *record)
{
	if (!event)
		return TEXT_FAILED;
	if (use == USE_CALLS) {
		tep_print_event(served->tep, &served->text, record, "%s", TEP_PRINT_INFO);
		return TEXT_WHOLE;
	}
	int status = event->handler(&served->text, record, event, event->context);

	return status < 0 ? TEXT_FAILED : status ? TEXT_PREFIX : TEXT_WHOLE;
}

static void print(struct served_text *served, struct cursor *in, struct buffer *reply)
{
	enum traceevent_use use = cursor_varint(in);
	struct tep_event *event = tep_find_event(served->tep, (int)cursor_varint(in));
	struct tep_record record = {.cpu = (int)cursor_varint(in), .data = served->record};

	record.ts = cursor_varint(in);

	struct bytes data = cursor_counted(in);

	record.size = record.record_size = (int)MIN(data.size, MAX_RECORD_SIZE);
	memcpy(served->record, data.data, record.size);
	take_notes(served, in);
	trace_seq_reset(&served->text);
	buffer_put_varint(reply, run(served, use, event, &record));
	buffer_add(reply, served->text.buffer, MIN(served->text.len, MAX_TEXT));
	memset(served->record, 0, record.size);
}

void text_server_serve(void *context, const struct sandbox_request *request, struct buffer *reply)
{
	const struct text_server *server = context;
	struct cursor in = cursor_over(request->bytes, false);
	enum text_request asked = cursor_varint(&in);

	if (!server->served || !server->served->tep)
		reply->failed = true;
	else if (asked == REQUEST_LOAD)
		load(server->served, cursor_varint(&in), reply);
	else if (asked == REQUEST_DEFINE)
		buffer_put_varint(reply, define(server, &in));
	else
		print(server->served, &in, reply);
}
