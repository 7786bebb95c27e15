#include "model/descriptors/connections.h"

#include <xxhash.h>

struct ends_fields ends_fields_of(const struct format *format)
{
	return (struct ends_fields){format_field(format, "saddr_v6"), format_field(format, "sport"),
				    format_field(format, "daddr_v6"),
				    format_field(format, "dport")};
}

static struct endpoint endpoint_in(const struct ktr_event *event, const struct field *address,
				   const struct field *port)
{
	struct endpoint end = {.port = number_in(event, port)};
	struct bytes bytes = field_bytes(address, &event->item.record);

	if (bytes.size == sizeof(end.address))
		memcpy(end.address, bytes.data, bytes.size);
	return end;
}

struct ends ends_in(const struct ktr_event *event, const struct ends_fields *fields)
{
	return (struct ends){endpoint_in(event, fields->local, fields->local_port),
			     endpoint_in(event, fields->remote, fields->remote_port)};
}

static uint64_t key_of(const struct ends *ends)
{
	return XXH3_64bits(ends, sizeof(*ends));
}

static bool has_these_ends(const struct connection *connection, const struct ends *ends)
{
	return !memcmp(&connection->ends, ends, sizeof(*ends));
}

static struct connection *with_ends(const struct connections *connections, const struct ends *ends)
{
	struct connection *connection = map_get(connections->by_ends, key_of(ends));

	return connection && has_these_ends(connection, ends) ? connection : NULL;
}

static void forget_ends(struct connections *connections, const struct connection *connection)
{
	if (with_ends(connections, &connection->ends) == connection)
		map_remove(connections->by_ends, key_of(&connection->ends));
}

bool task_is_recorded(const struct connections *connections, const struct ktr_task *task)
{
	const struct model *model = connections->model;

	if (task && task->thread && task->thread->files && task->thread->files->is_followed)
		return true;
	return !model_has_pid_filter(model) || (task && model_covers(model, task));
}

struct connection *connection_hold(struct connection *connection)
{
	connection->users++;
	return connection;
}

void connection_release(struct connections *connections, struct connection *connection)
{
	if (!connection || --connection->users)
		return;
	connection_end_wait(connections, connection, NULL, 0);
	if (connection->is_shown)
		return;
	forget_ends(connections, connection);
	connection_release(connections, connection->merged_into);
	arena_delete(connections->model->arena, connection);
}

void connections_forget_socket(struct connections *connections, uint64_t socket)
{
	struct connection *former = map_remove(connections->by_socket, socket);

	if (former)
		former->socket = 0;
	connection_release(connections, former);
}

static void set_socket(struct connections *connections, struct connection *connection,
		       uint64_t socket)
{
	connection_hold(connection);
	connections_forget_socket(connections, connection->socket);
	connections_forget_socket(connections, socket);
	connection->socket = socket;
	connection->seen_at = connections->model->now;
	arena_require(connections->model->arena,
		      map_put(connections->by_socket, socket, connection));
}

static struct connection *bare_connection(struct connections *connections)
{
	struct connection *connection = arena_new(connections->model->arena, struct connection);

	connection->shown.is_recorded = task_is_recorded(connections, NULL);
	return connection;
}

struct connection *connection_new(struct connections *connections, uint64_t socket)
{
	struct connection *connection = bare_connection(connections);

	set_socket(connections, connection, socket);
	return connection;
}

static void name_ends(struct connections *connections, struct connection *connection)
{
	const struct ends *ends = &connection->ends;
	struct ktr_connection *shown = &connection->shown;

	shown->local =
		ends->local.port ? endpoint_text(connections->model->arena, &ends->local) : NULL;
	shown->remote =
		ends->remote.port ? endpoint_text(connections->model->arena, &ends->remote) : NULL;
}

void connection_set_ends(struct connections *connections, struct connection *connection,
			 const struct ends *ends)
{
	connection->is_tcp = true;
	if (connection->has_ends)
		return;
	connection->ends = *ends;
	/* A connect chooses its port after its first event. */
	connection->has_ends = ends->local.port && ends->remote.port;
	if (connection->has_ends)
		arena_require(connections->model->arena,
			      map_put(connections->by_ends, key_of(ends), connection));
	if (connection->shown.side == KTR_SIDE_UNKNOWN && listener_at(connections, &ends->local))
		connection->shown.side = KTR_SERVER;
	if (connection->is_shown)
		name_ends(connections, connection);
}

void connection_set_task(struct connections *connections, struct connection *connection,
			 const struct ktr_task *task)
{
	if (connection->shown.task == task)
		return;
	connection->shown.task = task;
	connection->shown.is_recorded = task_is_recorded(connections, task);
}

void connection_close(struct connections *connections, struct connection *connection)
{
	forget_ends(connections, connection);
	connection->shown.state =
		connection->shown.state == KTR_CONNECTING ? KTR_FAILED : KTR_CLOSED;
}

static bool show(struct connections *connections, struct connection *connection)
{
	if (!connection->shown.is_recorded || !connection->is_tcp)
		return false;
	if (!connection->is_shown)
		name_ends(connections, connection);
	return connection->is_shown = true;
}

void traffic_emit(struct connections *connections, const struct ktr_event *event,
		  struct ktr_traffic *traffic)
{
	const struct selector *selector = &connections->model->stream->selector;
	const struct item *item = &event->item;

	if (item->ts < selector->from || item->ts > selector->to ||
	    (selector->by_task && !(traffic->task && selects_task(selector, traffic->task))) ||
	    (selector->asked->cpus.count && !selects_cpu(selector, item->cpu)))
		return;
	traffic->cpu = item->cpu;
	traffic->label = spans_label(event);
	array_each (listener, &connections->listeners)
		listener->handle(listener->context, traffic);
}

void connection_report(struct connections *connections, const struct ktr_event *event,
		       struct connection *connection, enum ktr_traffic_kind kind, uint64_t bytes)
{
	static const enum ktr_traffic_kind kinds[DIRECTIONS] = {KTR_RECEIVED, KTR_SENT};
	struct ktr_traffic traffic = {kind, &connection->shown, connection->shown.task, bytes};

	if (!connections->listeners.count || !show(connections, connection))
		return;
	traffic_emit(connections, event, &traffic);
	for (enum direction i = 0; i < DIRECTIONS; i++) {
		traffic.kind = kinds[i];
		traffic.bytes = connection->held[i];
		connection->held[i] = 0;
		if (traffic.bytes)
			traffic_emit(connections, event, &traffic);
	}
}

void connection_count(struct connections *connections, const struct ktr_event *event,
		      struct connection *connection, enum direction direction, uint64_t bytes)
{
	connection_set_task(connections, connection, event->task);
	connection->shown.has_bytes = true;
	if (connection->is_tcp)
		connection_report(connections, event, connection,
				  direction == INWARD ? KTR_RECEIVED : KTR_SENT, bytes);
	else
		connection->held[direction] += bytes;
}

void connection_end_wait(struct connections *connections, struct connection *connection,
			 const struct ktr_event *end, uint64_t ts)
{
	struct opening *wait = take(connection->wait);
	struct ktr_connection *shown = &connection->shown;
	bool is_connect = shown->side == KTR_CLIENT;
	struct audience *audience =
		spans_audience(connections->model, is_connect ? SPAN_CONNECT : SPAN_ACCEPT);

	if (wait && audience->listeners.count && shown->task && show(connections, connection)) {
		const char *name = is_connect ? shown->remote : shown->local;
		struct ktr_span span = {.name = name ? name : connections->descriptors->unknown,
					.result = shown->state == KTR_FAILED ? -1 : 0,
					.connection = shown};

		wait->task = (struct ktr_task *)shown->task;
		span_fill(connections->model, wait, end, &span);
		span.duration_ns = ts - MIN(ts, span.start_ns);
		span_emit(connections->model, audience, wait, &span);
	}
	arena_delete(connections->model->arena, wait);
}

static struct connection *final_of(struct connection *connection)
{
	while (connection && connection->merged_into)
		connection = connection->merged_into;
	return connection;
}

/* `other` has no ends, or none that tell more. */
static struct connection *merge(struct connections *connections, const struct ktr_event *event,
				struct connection *kept, struct connection *other)
{
	for (int i = 0; i < DIRECTIONS; i++)
		kept->held[i] += other->held[i];
	kept->is_tcp |= other->is_tcp;
	kept->is_taken |= other->is_taken;
	kept->shown.has_bytes |= other->shown.has_bytes;
	if (other->shown.task && (other->shown.has_bytes || !kept->shown.task))
		connection_set_task(connections, kept, other->shown.task);
	if (other->is_shown) {
		descriptors_alias(connections->descriptors, &other->shown, &kept->shown);
		kept->is_shown = true;
		name_ends(connections, kept);
	}
	other->merged_into = connection_hold(kept);
	forget_ends(connections, other);
	if (other->socket)
		set_socket(connections, kept, other->socket);
	connection_report(connections, event, kept, KTR_SEEN, 0);
	return kept;
}

struct connection *connection_find(struct connections *connections, const struct ktr_event *event,
				   uint64_t socket, const struct ends *ends)
{
	struct connection *known = map_get(connections->by_socket, socket);

	if (known &&
	    !(ends && known->has_ends ? has_these_ends(known, ends)
				      : model_intact_since(connections->model, known->seen_at)))
		known = NULL;
	if (known)
		known->seen_at = connections->model->now;
	if (!ends || (known && known->has_ends))
		return known;
	struct connection *listed = with_ends(connections, ends);

	if (!listed || listed->socket)
		return known;
	if (known)
		return merge(connections, event, listed, known);
	set_socket(connections, listed, socket);
	return listed;
}

struct connection *connection_link(struct connections *connections, const struct ktr_event *event,
				   struct connection *connection, struct open_file *file)
{
	struct connection *former = file->connection, *linked = final_of(former);

	if (former == connection)
		return connection;
	/* With a socket of its own, it is an earlier attempt on the same descriptor. */
	if (linked && linked != connection && !(linked->has_ends && connection->has_ends) &&
	    !(linked->socket && connection->socket) && linked->shown.state != KTR_FAILED)
		connection = linked->has_ends ? merge(connections, event, linked, connection)
					      : merge(connections, event, connection, linked);
	file->connection = connection_hold(connection);
	connection->shown.has_bytes = true;
	connection_release(connections, former);
	return connection;
}

const char *connection_text(struct connections *connections, const struct connection *connection)
{
	struct arena *arena = connections->model->arena;

	connection = final_of((struct connection *)connection);
	if (!connection || !connection->ends.remote.port)
		return NULL;
	const char *remote = endpoint_text(arena, &connection->ends.remote);

	return connection->has_ends
		       ? arena_format(arena, "%s->%s",
				      endpoint_text(arena, &connection->ends.local), remote)
		       : remote;
}

void connections_count_call(struct connections *connections, const struct ktr_event *event,
			    struct open_file *file, enum direction direction, uint64_t bytes)
{
	if (!file->connection)
		file->connection = connection_hold(bare_connection(connections));
	connection_count(connections, event, final_of(file->connection), direction, bytes);
}

void connections_restate(struct connections *connections, const struct ktr_event *event,
			 struct open_file *file, const struct ends *ends, enum tcp_state state)
{
	const struct connection *linked = final_of(file->connection);

	if (state == TCP_STATE_LISTEN) {
		file->address = endpoint_text(connections->model->arena, &ends->local);
		if (!listener_at(connections, &ends->local))
			note_listening(connections, &ends->local, event->task);
		return;
	}
	if ((linked && linked->ends.remote.port) || !ends->local.port || !ends->remote.port)
		return;
	struct connection *connection = with_ends(connections, ends);

	if (!connection) {
		connection = bare_connection(connections);
		connection_set_ends(connections, connection, ends);
		if (state == TCP_STATE_SYN_SENT)
			connection->shown = (struct ktr_connection){.side = KTR_CLIENT,
								    .state = KTR_CONNECTING};
	}
	if (!connection->shown.has_bytes)
		connection_set_task(connections, connection, event->task);
	connection = connection_link(connections, event, connection, file);
	if (file->accepted_at)
		connection_accept(connections, connection, event, file->accepted_at);
	connection_report(connections, event, connection, KTR_SEEN, 0);
}

void connection_accept(struct connections *connections, struct connection *connection,
		       const struct ktr_event *event, uint64_t ts)
{
	if (connection->is_taken)
		return;
	connection->is_taken = true;
	connection->shown.side = KTR_SERVER;
	if (connection->shown.state == KTR_QUEUED)
		connection->shown.state = KTR_CONNECTED;
	connection_set_task(connections, connection, event->task);
	connection_report(connections, event, connection, KTR_SEEN, 0);
	connection_end_wait(connections, connection, event, ts);
}

static void finish(void *context)
{
	struct connections *connections = context;

	map_each (slot, connections->by_socket)
		connection_end_wait(connections, slot->value, NULL, 0);
}

void connections_start(struct descriptors *descriptors)
{
	struct arena *arena = descriptors->model->arena;

	descriptors->connections = arena_new(arena, struct connections);
	*descriptors->connections =
		(struct connections){descriptors,      descriptors->model, arena_map(arena),
				     arena_map(arena), arena_map(arena),   arena_map(arena)};
	model_at_end(descriptors->model, finish, descriptors->connections);
}
