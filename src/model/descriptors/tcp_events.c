/* The kernel's events of sockets. Most come in interrupts, and so are of the whole machine. */
#include "model/descriptors/connections.h"

#define PROTOCOL_TCP 6
/* MSG_PEEK and MSG_ERRQUEUE */
#define TAKES_NOTHING 0x2002

struct listening {
	struct endpoint end;
	const struct ktr_task *task;
	struct listening *next;
};

struct socket_reader {
	struct connections *connections;
	enum ktr_traffic_kind kind;
	const struct field *socket, *protocol, *old_state, *new_state, *error, *result, *flags;
	struct ends_fields ends;
};

void note_listening(struct connections *connections, const struct endpoint *end,
		    const struct ktr_task *task)
{
	struct listening *first = map_get(connections->ports, end->port), *at = first;

	while (at && memcmp(&at->end, end, sizeof(*end)) != 0)
		at = at->next;
	if (!at && task) {
		at = arena_new(connections->model->arena, struct listening);
		*at = (struct listening){*end, .next = first};
		arena_require(connections->model->arena,
			      map_put(connections->ports, end->port, at));
	}
	if (at)
		at->task = task;
}

const struct ktr_task *listener_at(const struct connections *connections,
				   const struct endpoint *end)
{
	const struct ktr_task *anywhere = NULL;

	for (const struct listening *at = map_get(connections->ports, end->port); at;
	     at = at->next) {
		if (at->task && !memcmp(&at->end, end, sizeof(*end)))
			return at->task;
		if (at->task && endpoint_is_wildcard(&at->end))
			anywhere = at->task;
	}
	return anywhere;
}

static struct open_file *socket_of(struct connections *connections, const struct ktr_event *event,
				   enum direction direction)
{
	struct descriptors *descriptors = connections->descriptors;

	return event->task->thread->files
		       ? socket_under_way(descriptors, event->task->thread->files, direction)
		       : NULL;
}

static void begin_wait(struct connections *connections, struct connection *connection,
		       const struct ktr_event *event)
{
	if (!connection->wait)
		connection->wait = arena_new(connections->model->arena, struct opening);
	span_open(connection->wait, event);
}

static void note_own_socket(struct connections *connections, uint64_t socket)
{
	arena_require(connections->model->arena,
		      map_put(connections->own_sockets, socket, connections));
}

static void begin_listening(struct connections *connections, const struct ktr_event *event,
			    uint64_t socket, const struct ends *ends)
{
	connections_forget_socket(connections, socket);
	if (!task_is_recorded(connections, event->task))
		return;
	note_listening(connections, &ends->local, event->task);
	note_own_socket(connections, socket);
}

static void begin_connecting(struct connections *connections, const struct ktr_event *event,
			     uint64_t socket, const struct ends *ends)
{
	struct connection *connection = connection_new(connections, socket);
	struct open_file *file = socket_of(connections, event, OUTWARD);

	connection->is_taken = true;
	connection->shown.side = KTR_CLIENT;
	connection->shown.state = KTR_CONNECTING;
	connection_set_ends(connections, connection, ends);
	connection_set_task(connections, connection, event->task);
	begin_wait(connections, connection, event);
	if (file) {
		connection_release(connections, take(file->connection));
		connection_link(connections, event, connection, file);
	}
	connection_report(connections, event, connection, KTR_SEEN, 0);
}

/* Until it is accepted, it is taken for that of whoever listens at its address. */
static void enqueue(struct connections *connections, const struct ktr_event *event,
		    struct connection *connection)
{
	connection->shown.side = KTR_SERVER;
	connection->shown.state = KTR_QUEUED;
	connection_set_task(connections, connection,
			    listener_at(connections, &connection->ends.local));
	begin_wait(connections, connection, event);
}

static void change_state(struct connections *connections, const struct ktr_event *event,
			 struct connection *connection, enum tcp_state from, enum tcp_state to)
{
	if (from == TCP_STATE_SYN_RECV && to == TCP_STATE_ESTABLISHED && !connection->is_taken)
		enqueue(connections, event, connection);
	if (from == TCP_STATE_SYN_SENT && to != TCP_STATE_CLOSE)
		connection->shown.state = KTR_CONNECTED;
	if (to == TCP_STATE_CLOSE)
		connection_close(connections, connection);
	connection_report(connections, event, connection, KTR_SEEN, 0);
	if (from == TCP_STATE_SYN_SENT)
		connection_end_wait(connections, connection, event, connections->model->now);
}

static void on_state(void *context, const struct ktr_event *event)
{
	const struct socket_reader *reader = context;
	struct connections *connections = reader->connections;
	uint64_t socket = number_in(event, reader->socket);
	enum tcp_state from = number_in(event, reader->old_state);
	enum tcp_state to = number_in(event, reader->new_state);
	struct ends ends = ends_in(event, &reader->ends);

	if (number_in(event, reader->protocol) != PROTOCOL_TCP || from == to || !socket)
		return;
	map_remove(connections->own_sockets, socket);
	if (to == TCP_STATE_LISTEN) {
		begin_listening(connections, event, socket, &ends);
	} else if (to == TCP_STATE_SYN_SENT) {
		begin_connecting(connections, event, socket, &ends);
	} else if (from == TCP_STATE_LISTEN && to == TCP_STATE_SYN_RECV) {
		/* It still has the ends of the listener that it is a copy of. */
		connection_new(connections, socket);
	} else if (from == TCP_STATE_LISTEN) {
		if (task_is_recorded(connections, event->task))
			note_listening(connections, &ends.local, NULL);
	} else {
		struct connection *connection = connection_find(connections, event, socket, &ends);

		connection = connection ? connection : connection_new(connections, socket);
		connection_set_ends(connections, connection, &ends);
		change_state(connections, event, connection, from, to);
	}
}

/* A retransmit or a reset. */
static void on_trouble(void *context, const struct ktr_event *event)
{
	const struct socket_reader *reader = context;
	struct connections *connections = reader->connections;
	uint64_t socket = number_in(event, reader->socket);
	struct ends ends = ends_in(event, &reader->ends);
	bool has_ends = reader->ends.remote && ends.remote.port;

	if (!socket || number_in(event, reader->error))
		return;
	struct connection *connection =
		connection_find(connections, event, socket, has_ends ? &ends : NULL);

	if (!connection && has_ends && reader->kind == KTR_RETRANSMIT)
		connection = connection_new(connections, socket);
	if (connection && has_ends)
		connection_set_ends(connections, connection, &ends);
	if (connection)
		connection_report(connections, event, connection, reader->kind, 0);
}

/* It fires for sockets of any family, so a new one is not yet known to be TCP. */
static void on_accept(void *context, const struct ktr_event *event)
{
	const struct socket_reader *reader = context;
	struct connections *connections = reader->connections;
	uint64_t socket = number_in(event, reader->socket);
	struct connection *connection = connection_find(connections, event, socket, NULL);

	if (!socket || context_of(event))
		return;
	if (!connection || connection->is_taken)
		connection = connection_new(connections, socket);
	connection_accept(connections, connection, event, connections->model->now);
	if (!connection->shown.is_recorded)
		return;
	struct file_call *call = &file_thread_of(connections->descriptors, event->task)->call;

	connection->shown.has_bytes = true;
	connection_release(connections, call->accepted);
	call->accepted = connection_hold(connection);
}

/* Newer kernels tell the bytes of each send and receive, also of those that are no system call. */
static void on_length(void *context, const struct ktr_event *event)
{
	const struct socket_reader *reader = context;
	struct connections *connections = reader->connections;
	enum direction direction = reader->kind == KTR_SENT ? OUTWARD : INWARD;
	uint64_t socket = number_in(event, reader->socket);
	int32_t bytes = number_in(event, reader->result);

	if (!socket || number_in(event, reader->protocol) != PROTOCOL_TCP) {
		note_own_socket(connections, socket);
		return;
	}
	struct open_file *file = socket_of(connections, event, direction);
	struct connection *connection = connection_find(connections, event, socket, NULL);

	if (!connection && !model_intact_since(connections->model, connections->model->now))
		return;
	connection = connection ? connection : connection_new(connections, socket);
	connection->is_tcp = true;
	if (file)
		connection = connection_link(connections, event, connection, file);
	if (file && file->accepted_at)
		connection_accept(connections, connection, event, file->accepted_at);
	file_thread_of(connections->descriptors, event->task)->call.is_counted[direction] = true;
	if (bytes > 0 && !(direction == INWARD && number_in(event, reader->flags) & TAKES_NOTHING))
		connection_count(connections, event, connection, direction, bytes);
}

static bool listen_to(struct connections *connections, const struct format *format,
		      event_handler *handle, enum ktr_traffic_kind kind)
{
	struct socket_reader *reader = arena_new(connections->model->arena, struct socket_reader);
	const struct field *socket = format_field(format, "skaddr");

	*reader = (struct socket_reader){connections,
					 kind,
					 socket ? socket : format_field(format, "sk"),
					 format_field(format, "protocol"),
					 format_field(format, "oldstate"),
					 format_field(format, "newstate"),
					 format_field(format, "err"),
					 format_field(format, "ret"),
					 format_field(format, "flags"),
					 ends_fields_of(format)};
	model_listen(connections->model, format, handle, reader);
	return format;
}

void tcp_events_start(struct connections *connections)
{
	static const struct {
		const char *name;
		event_handler *handle;
		enum ktr_traffic_kind kind;
	} events[] = {
		{"sock:inet_sock_set_state", on_state},
		{"sock:sock_send_length", on_length, KTR_SENT},
		{"sock:sock_recv_length", on_length, KTR_RECEIVED},
		{"tcp:tcp_retransmit_skb", on_trouble, KTR_RETRANSMIT},
		{"tcp:tcp_send_reset", on_trouble, KTR_RESET_SENT},
		{"tcp:tcp_receive_reset", on_trouble, KTR_RESET_RECEIVED},
	};
	const struct model *model = connections->model;
	struct ktr_descriptor_gaps *gaps = &connections->descriptors->gaps;

	for (size_t i = 0; i < COUNT_OF(events); i++)
		listen_to(connections, model_format(model, events[i].name), events[i].handle,
			  events[i].kind);
	gaps->lacks_accepts = !listen_to(connections, needed_probe(model->meta, "accept_socket"),
					 on_accept, KTR_SEEN);
	gaps->lacks_socket_bytes = !model_format(model, "sock:sock_send_length");
}
