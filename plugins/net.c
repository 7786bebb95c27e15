/* TCP connections, and dropped packets. */
#include <stdlib.h>
#include <string.h>

#include "descriptor_needs.h"

/* The first are the kinds of traffic that are counted. */
enum {
	WAIT_NS = KTR_RESET_RECEIVED + 1,
	WAITS,
	CONNECTIONS,
	FAILURES,
};

/* Of a connection's latest traffic, for --by. */
struct occasion {
	uint32_t cpu;
	const char *label;
	uint64_t wait_start_ns;
};

struct state {
	struct ktr_run *run;
	struct ktr_tally *connections, *drops, *places, *other_drops;
	uint64_t unpaired;
};

static const char *const sides[] = {NULL, [KTR_CLIENT] = "client", [KTR_SERVER] = "server"};

static struct ktr_row *row_of(struct state *state, const struct ktr_connection *connection,
			      uint32_t cpu, const char *label)
{
	struct ktr_row *row = ktr_tally_row(state->connections, connection, NULL, NULL, 0, NULL);

	if (!row->data)
		row->data = ktr_alloc(state->run, sizeof(struct occasion));
	struct occasion *occasion = row->data;

	occasion->cpu = cpu;
	occasion->label = label ? label : occasion->label;
	return row;
}

static void count_drop(struct state *state, const struct ktr_traffic *drop)
{
	const char *name = drop->reason ? drop->reason : drop->function;

	if (drop->kind == KTR_OTHERS_DROP) {
		ktr_tally_row(state->other_drops, NULL, name, NULL, 0, NULL)->sums[0]++;
		return;
	}
	ktr_tally_row(state->drops, name, NULL, drop->task, drop->cpu, drop->label)->sums[0]++;
	if (drop->reason)
		ktr_tally_row(state->places, name, drop->function, NULL, 0, NULL)->sums[0]++;
}

static void on_traffic(void *state, const struct ktr_traffic *traffic)
{
	bool has_bytes = traffic->kind == KTR_SENT || traffic->kind == KTR_RECEIVED;

	if (traffic->connection)
		row_of(state, traffic->connection, traffic->cpu, traffic->label)
			->sums[traffic->kind] += has_bytes ? traffic->bytes : 1;
	else
		count_drop(state, traffic);
}

static void on_wait(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	state->unpaired += !span->is_paired;
	if (!span->is_paired || span->result)
		return;
	struct ktr_row *row = row_of(state, span->connection, span->cpu, span->label);

	row->sums[WAIT_NS] += span->duration_ns;
	row->sums[WAITS]++;
	((struct occasion *)row->data)->wait_start_ns = span->start_ns;
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context =
		(struct state){run, ktr_tally_new(run, NULL, false),
			       ktr_tally_merging(ktr_tally_new(run, NULL, true)),
			       ktr_tally_new(run, NULL, false), ktr_tally_new(run, NULL, false)};
	ktr_on_traffic(run, on_traffic);
	ktr_on_span(run, "connect", on_wait);
	ktr_on_span(run, "accept", on_wait);
}

/* Those that are recorded: one that was taken for a listener's may have proved another's. */
static const struct ktr_row *next_connection(struct state *state, const struct ktr_row *row)
{
	while ((row = ktr_tally_next(state->connections, row)) &&
	       !((const struct ktr_connection *)row->key)->is_recorded)
		;
	return row;
}

static unsigned long port_of(const char *end)
{
	return strtoul(strrchr(end, ':') + 1, NULL, 10);
}

/* Where the trace does not tell, a client's port is the higher one. */
static const char *server_end(const struct ktr_connection *connection)
{
	const char *local = connection->local, *remote = connection->remote;
	bool is_local = connection->side == KTR_SIDE_UNKNOWN
				? local && remote && port_of(local) < port_of(remote)
				: connection->side == KTR_SERVER;
	const char *end = is_local ? local : remote;

	return end ? end : "[unknown]";
}

static struct ktr_row *row_beside(struct ktr_tally *tally, const void *key, const void *subkey,
				  const struct ktr_row *row)
{
	const struct occasion *occasion = row->data;

	return ktr_tally_row(tally, key, subkey, ((const struct ktr_connection *)row->key)->task,
			     occasion->cpu, occasion->label);
}

static void put_bytes(struct ktr_table *table, const uint64_t *sums, bool is_known)
{
	ktr_put_number_if(table, is_known, sums[KTR_SENT] + sums[KTR_RECEIVED]);
	ktr_put_number_if(table, is_known, sums[KTR_SENT]);
	ktr_put_number_if(table, is_known, sums[KTR_RECEIVED]);
}

static void put_trouble(struct ktr_table *table, const uint64_t *sums)
{
	ktr_put_number(table, sums[KTR_RETRANSMIT]);
	ktr_put_number(table, sums[KTR_RESET_SENT] + sums[KTR_RESET_RECEIVED]);
	ktr_put_number(table, sums[KTR_RESET_SENT]);
	ktr_put_number(table, sums[KTR_RESET_RECEIVED]);
}

/* clang-format off */
#define BYTE_COLUMNS                                          \
	{"bytes", NULL, KTR_BYTES, KTR_SORTS | KTR_HIDDEN},   \
	{"bytes_sent", "SENT", KTR_BYTES},                    \
	{"bytes_received", "RECEIVED", KTR_BYTES}
#define TROUBLE_COLUMNS                                                       \
	{"retransmits", "RETRANS", KTR_COUNT, KTR_SPARSE | KTR_UNLESS_ZERO},  \
	{"resets", "RESETS", KTR_COUNT, KTR_SPARSE | KTR_UNLESS_ZERO},        \
	{"resets_sent", NULL, KTR_COUNT, KTR_HIDDEN},                         \
	{"resets_received", NULL, KTR_COUNT, KTR_HIDDEN}
/* clang-format on */

static void make_connections(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", NULL, KTR_TEXT, KTR_HIDDEN},
		{"local", "LOCAL", KTR_TEXT, KTR_DETAIL},
		{"remote", "REMOTE", KTR_TEXT, KTR_DETAIL},
		{"side", NULL, KTR_TEXT, KTR_HIDDEN},
		{"", NULL, KTR_GROUP},
		BYTE_COLUMNS,
		{"connect_ns", "CONNECT", KTR_DURATION, KTR_SPARSE | KTR_WIDE},
		{"accept_ns", "ACCEPT", KTR_DURATION, KTR_SPARSE | KTR_WIDE},
		TROUBLE_COLUMNS,
		{"state", "STATE", KTR_TEXT, KTR_DETAIL | KTR_EXTRA_WIDE},
		{0},
	};
	static const char *const states[] = {[KTR_CONNECTED] = "open",
					     [KTR_CONNECTING] = "connecting",
					     [KTR_QUEUED] = "queued",
					     [KTR_CLOSED] = "closed",
					     [KTR_FAILED] = "failed"};
	struct ktr_tally *owners = ktr_tally_new(state->run, "tgid", true);
	struct ktr_table *table =
		ktr_table_new(state->run, "connections", "TCP connections", columns, owners);

	for (const struct ktr_row *row = NULL; (row = next_connection(state, row));) {
		const struct ktr_connection *connection = row->key;

		ktr_put_text(table, server_end(connection));
		ktr_put_text(table, connection->local);
		ktr_put_text(table, connection->remote);
		ktr_put_text(table, sides[connection->side]);
		ktr_put_group(table, row_beside(owners, NULL, NULL, row)->group);
		put_bytes(table, row->sums, connection->has_bytes);
		for (enum ktr_side side = KTR_CLIENT; side <= KTR_SERVER; side++)
			ktr_put_number_if(table, row->sums[WAITS] && connection->side == side,
					  row->sums[WAIT_NS]);
		put_trouble(table, row->sums);
		ktr_put_text(table, states[connection->state]);
	}
}

static struct ktr_tally *sum_services(struct state *state)
{
	struct ktr_tally *services = ktr_tally_merging(ktr_tally_new(state->run, NULL, true));

	for (const struct ktr_row *row = NULL; (row = next_connection(state, row));) {
		const struct ktr_connection *connection = row->key;
		struct ktr_row *service =
			row_beside(services, server_end(connection), sides[connection->side], row);

		for (int i = 0; i < WAIT_NS; i++)
			service->sums[i] += row->sums[i];
		service->sums[CONNECTIONS]++;
		service->sums[FAILURES] += connection->state == KTR_FAILED;
		if (row->sums[WAITS])
			ktr_stats_add(state->run, &service->stats, row->sums[WAIT_NS],
				      ((const struct occasion *)row->data)->wait_start_ns);
	}
	return services;
}

static void make_services(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "SERVER", KTR_TEXT},
		{"side", "SIDE", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"connections", "CONNS", KTR_COUNT},
		{"failed", "FAILED", KTR_COUNT, KTR_SPARSE | KTR_UNLESS_ZERO},
		BYTE_COLUMNS,
		{"wait_p50_ns", "WAIT P50", KTR_DURATION, KTR_SPARSE | KTR_WIDE},
		{"wait_p99_ns", "P99", KTR_DURATION, KTR_SPARSE},
		{"wait_max_ns", "MAX", KTR_DURATION, KTR_SPARSE | KTR_EXTRA_WIDE},
		TROUBLE_COLUMNS,
		{0},
	};
	static const unsigned per_mille[] = {500, 990, 1000};
	struct ktr_tally *services = sum_services(state);
	struct ktr_table *table =
		ktr_table_new(state->run, "services",
			      "By the server's address, with the wait to connect or to be accepted",
			      columns, services);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(services, row));) {
		ktr_put_text(table, row->key);
		ktr_put_text(table, row->subkey);
		ktr_put_group(table, row->group);
		ktr_put_number(table, row->sums[CONNECTIONS]);
		ktr_put_number(table, row->sums[FAILURES]);
		put_bytes(table, row->sums, true);
		for (size_t i = 0; i < sizeof(per_mille) / sizeof(*per_mille); i++)
			ktr_put_number_if(table, row->stats,
					  ktr_stats_percentile(row->stats, per_mille[i]));
		put_trouble(table, row->sums);
	}
}

static void make_drops(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "REASON", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"count", "COUNT", KTR_COUNT, KTR_SORTS},
		{"function", "MOSTLY IN", KTR_TEXT, KTR_DETAIL},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(state->run, "drops", "Dropped packets", columns, state->drops);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->drops, row));) {
		const struct ktr_row *place = ktr_tally_largest(state->places, row->key, NULL, 0);

		ktr_put_text(table, row->key);
		/* Sockets that close in good order have these too. */
		ktr_table_rank(table, !strcmp(row->key, "QUEUE_PURGE"));
		ktr_put_group(table, row->group);
		ktr_put_number(table, row->sums[0]);
		ktr_put_text(table, place ? place->subkey : NULL);
	}
}

static void explain_drops(struct state *state)
{
	struct ktr_run *run = state->run;
	const struct ktr_row *most = ktr_tally_largest(state->other_drops, NULL, NULL, 0);
	uint64_t others = 0;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->other_drops, row));)
		others += row->sums[0];
	if (most)
		ktr_note(
			run,
			"Left out: %llu drop%s, mostly %s, that the kernel does not tie to the recorded tasks. Record with -a for all.",
			(unsigned long long)others, others == 1 ? "" : "s",
			(const char *)most->subkey);
	if (ktr_tally_next(state->drops, NULL) && !ktr_field_of(run, "skb:kfree_skb", "reason"))
		ktr_note(
			run,
			"This kernel gives no reason for a drop, so each is named by the function that made it.");
}

static void explain(struct state *state)
{
	struct ktr_run *run = state->run;
	const struct ktr_descriptor_gaps *gaps = ktr_descriptor_gaps(run);

	ktr_note_unpaired(run, state->unpaired, "wait");
	if (!ktr_intact_since(run, KTR_ALL_CPUS, 0) || gaps->is_thinned)
		ktr_note(
			run,
			"Events are missing, so counts and bytes may be too low, and some ends unknown.");
	if (gaps->lacks_accepts)
		ktr_note(run, "Without kprobes, the wait to be accepted is %s.",
			 gaps->lacks_socket_bytes
				 ? "mostly unknown, and so are the bytes of accepted connections"
				 : "known only for a connection that then sends or receives");
	if (gaps->lacks_socket_bytes && (gaps->has_asynchronous_io || gaps->has_32_bit_program ||
					 ktr_event_count(run, "syscalls:sys_enter_*mmsg")))
		ktr_note(
			run,
			"On this kernel, the bytes of io_uring, sendmmsg, recvmmsg and 32-bit programs are not counted.");
	explain_drops(state);
}

static void finish(struct ktr_run *run, void *state)
{
	make_connections(state);
	make_services(state);
	make_drops(state);
	explain(state);
}

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)

static const struct ktr_need needs[] = {
	{"tcp:tcp_retransmit_skb", KTR_MACHINE_WIDE},
	{"sock:inet_sock_set_state", KTR_MACHINE_WIDE},
	{"tcp:tcp_*_reset", EVERYWHERE},
	/* Without a protocol, it is no packet: a message of netlink, say. */
	{"skb:kfree_skb", EVERYWHERE, "protocol != 0"},
	{"kprobe:accept_socket security_sock_graft sk=$arg1:x64", EVERYWHERE},
	{"sock:sock_*_length", KTR_OPTIONAL, "family == 2 || family == 10"},
	DESCRIPTOR_NEEDS,
	CALLS("send*"),
	CALLS("recv*"),
	{0},
};

KTR_PLUGIN(.name = "net",
	   .summary = "TCP connections: bytes, waits, retransmits and resets; and dropped packets",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "TCP connections, and dropped packets",
	   .record_help = "TCP connections and their bytes, and dropped packets",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Network");
