/*
 * TCP connections. The kernel's events know one by the address of its socket, a snapshot by its two
 * ends, and a system call by its descriptor. Two that prove to be the same are merged.
 */
#pragma once

#include "model/descriptors/state.h"

/* The kernel's numbers. */
enum tcp_state {
	TCP_STATE_UNKNOWN,
	TCP_STATE_ESTABLISHED,
	TCP_STATE_SYN_SENT,
	TCP_STATE_SYN_RECV,
	TCP_STATE_CLOSE = 7,
	TCP_STATE_LISTEN = 10,
};

struct ends {
	struct endpoint local, remote;
};

struct ends_fields {
	const struct field *local, *local_port, *remote, *remote_port;
};

struct connection {
	struct ktr_connection shown;
	struct ends ends;
	uint64_t socket;  /* its address in the kernel; 0 if unknown */
	uint64_t seen_at; /* after a hole since then, that address may be another's */
	struct connection *merged_into;
	struct opening *wait;      /* to connect, or to be accepted; or NULL */
	uint64_t held[DIRECTIONS]; /* bytes that moved before it was known to be TCP */
	uint32_t users;
	bool is_tcp, has_ends;
	bool is_taken; /* by a connect or an accept */
	bool is_shown; /* to an analysis, which may keep it for good */
};

struct traffic_listener {
	traffic_handler *handle;
	void *context;
};

struct connections {
	struct descriptors *descriptors;
	struct model *model;
	struct map *by_socket, *by_ends;
	struct map *ports;       /* to the first struct listening there */
	struct map *own_sockets; /* a set: the others that followed tasks use, as for UDP */
	ARRAY(struct traffic_listener) listeners;
};

/* connections.c */

void connections_start(struct descriptors *descriptors);
struct ends_fields ends_fields_of(const struct format *format);
struct ends ends_in(const struct ktr_event *event, const struct ends_fields *fields);
bool task_is_recorded(const struct connections *connections, const struct ktr_task *task);

/* In place of any other that had this socket. */
struct connection *connection_new(struct connections *connections, uint64_t socket);
struct connection *connection_hold(struct connection *connection);
void connection_release(struct connections *connections, struct connection *connection);
/* That address is now another socket's. */
void connections_forget_socket(struct connections *connections, uint64_t socket);
/* By either; `ends` may be NULL. NULL if it is new, or in doubt. */
struct connection *connection_find(struct connections *connections, const struct ktr_event *event,
				   uint64_t socket, const struct ends *ends);
void connection_set_ends(struct connections *connections, struct connection *connection,
			 const struct ends *ends);
void connection_set_task(struct connections *connections, struct connection *connection,
			 const struct ktr_task *task);
/* The event's task has accepted it at `ts`, unless that is known. */
void connection_accept(struct connections *connections, struct connection *connection,
		       const struct ktr_event *event, uint64_t ts);
void connection_close(struct connections *connections, struct connection *connection);
/* Returns the one that the file has from now on. */
struct connection *connection_link(struct connections *connections, const struct ktr_event *event,
				   struct connection *connection, struct open_file *file);
/* Tells the listeners, if it is a recorded task's. */
void connection_report(struct connections *connections, const struct ktr_event *event,
		       struct connection *connection, enum ktr_traffic_kind kind, uint64_t bytes);
void connection_count(struct connections *connections, const struct ktr_event *event,
		      struct connection *connection, enum direction direction, uint64_t bytes);
/* Ends its wait at `ts`, as a span. `end` is NULL if the trace has none. */
void connection_end_wait(struct connections *connections, struct connection *connection,
			 const struct ktr_event *end, uint64_t ts);
/* "LOCAL->REMOTE", or NULL. */
const char *connection_text(struct connections *connections, const struct connection *connection);

void connections_count_call(struct connections *connections, const struct ktr_event *event,
			    struct open_file *file, enum direction direction, uint64_t bytes);
void connections_restate(struct connections *connections, const struct ktr_event *event,
			 struct open_file *file, const struct ends *ends, enum tcp_state state);
void traffic_emit(struct connections *connections, const struct ktr_event *event,
		  struct ktr_traffic *traffic);

/* tcp_events.c and drops.c */

void tcp_events_start(struct connections *connections);
/* `task` is NULL once nothing listens there. */
void note_listening(struct connections *connections, const struct endpoint *end,
		    const struct ktr_task *task);
/* Who listens for connections to this end, or NULL. */
const struct ktr_task *listener_at(const struct connections *connections,
				   const struct endpoint *end);
void drops_start(struct connections *connections);
