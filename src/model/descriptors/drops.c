/* Packets that the kernel dropped, and whether they were the recorded tasks'. */
#include "model/descriptors/connections.h"
#include "print/printer.h"

#define REASON "reason: "

struct drops {
	struct connections *connections;
	const struct field *reason, *location, *socket;
	struct map *reasons; /* by number */
};

/* The names are in the event's print format. */
static const char *name_reason(const struct drops *drops, const struct ktr_event *event)
{
	struct printer *printer = printer_new(event->model->meta);
	struct buffer text = {0};
	char name[128];

	arena_require(drops->connections->model->arena, printer);
	printer_print(printer, event->item.format, &event->item.record, event->item.cpu, &text);

	const char *found = strstr(buffer_text(&text), REASON);

	bytes_copy(name, sizeof(name), bytes_of(found ? found + strlen(REASON) : ""));
	buffer_free(&text);
	printer_free(printer);
	return *name ? arena_intern(drops->connections->model->arena, bytes_of(name))
		     : text_in(event, drops->reason);
}

static const char *reason_of(const struct drops *drops, const struct ktr_event *event)
{
	const char **name = arena_map_at(drops->connections->model->arena, drops->reasons,
					 number_in(event, drops->reason), sizeof(*name));

	if (!*name)
		*name = name_reason(drops, event);
	return *name;
}

/* Only newer kernels name the socket. A packet on loopback is handled by the task that sent it. */
static void on_drop(void *context, const struct ktr_event *event)
{
	const struct drops *drops = context;
	struct connections *connections = drops->connections;
	uint64_t socket = number_in(event, drops->socket);

	if (!connections->listeners.count)
		return;
	const struct connection *connection = connection_find(connections, event, socket, NULL);
	bool is_of_connection = connection && connection->shown.is_recorded;
	bool is_own = is_of_connection || task_is_recorded(connections, event->task) ||
		      (socket && map_get(connections->own_sockets, socket));

	traffic_emit(connections, event,
		     &(struct ktr_traffic){is_own ? KTR_DROP : KTR_OTHERS_DROP,
					   .task = is_of_connection ? connection->shown.task
								    : event->task,
					   .reason = drops->reason ? reason_of(drops, event) : NULL,
					   .function = text_in(event, drops->location)});
}

void drops_start(struct connections *connections)
{
	const struct format *format = model_format(connections->model, "skb:kfree_skb");
	struct drops *drops = arena_new(connections->model->arena, struct drops);

	*drops = (struct drops){connections, format_field(format, "reason"),
				format_field(format, "location"), format_field(format, "rx_sk"),
				arena_map(connections->model->arena)};
	model_listen(connections->model, format, on_drop, drops);
}
