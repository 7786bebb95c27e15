/*
 * Loopback and veth hand the sender's own buffer to netif_rx(), so its address ties the sending
 * to the softirq that delivers it, on whichever CPU and task that runs.
 */
#include "model/sched/senders.h"

#include <xxhash.h>

#include "base/cursor.h"
#include "model/recorded.h"
#include "model/sched/history.h"
#include "model/sched/timeline_state.h"

#define SOFTIRQ_NET_TX 2
#define SOFTIRQ_NET_RX 3
#define NO_SOFTIRQ UINT32_MAX
#define ETHERNET_HEADER 14
#define IPV4_HEADER 20
#define IPV6_HEADER 40

/* A buffer's address is soon used again, so an entry must also fit in length. */
struct in_transit {
	const struct ktr_task *sender;
	uint64_t sent_at, seen_at;
	uint32_t length;
	bool is_looped; /* it has come back in through netif_rx() */
};

struct softirq_work {
	uint32_t vector;
	bool has_packet;
	uint64_t since, buffer;
	struct packet packet;
};

struct retransmits {
	uint64_t count, times[MOST_RETRANSMITS];
};

struct packets {
	struct map *in_transit, *retransmits;
};

struct packet_fields {
	const struct field *buffer, *length, *device, *vector, *header;
	struct ends_fields ends;
};

static struct softirq_work *work_of(const struct ktr_event *event)
{
	struct softirq_work *work = event->task->thread->softirq_work;

	return work && context_of(event) == FLAG_SOFTIRQ &&
			       model_cpu_intact_since(event->model, event->item.cpu, work->since)
		       ? work
		       : NULL;
}

static const struct packet *packet_in_hand(const struct ktr_event *event)
{
	const struct softirq_work *work = work_of(event);

	return work && work->has_packet ? &work->packet : NULL;
}

/* No wait on a socket is uninterruptible. That for a lock which the softirq lets go of is. */
const struct packet *packet_that_wakes(const struct ktr_event *event, const struct ktr_task *woken)
{
	const char *state = woken->thread->schedule->sleep_state;

	return event->model->packets && !(state && *state == 'D') ? packet_in_hand(event) : NULL;
}

static void on_softirq(void *context, const struct ktr_event *event)
{
	const struct packet_fields *fields = context;
	struct softirq_work **work = &event->task->thread->softirq_work;

	*work = *work ?: thread_new(event->model, event->task, struct softirq_work);
	**work =
		(struct softirq_work){number_in(event, fields->vector), .since = event->model->now};
}

static void on_end_of_poll(void *context, const struct ktr_event *event)
{
	struct softirq_work *work = work_of(event);

	if (work)
		work->has_packet = false;
}

static void on_end_of_softirq(void *context, const struct ktr_event *event)
{
	if (event->task->thread->softirq_work)
		*event->task->thread->softirq_work = (struct softirq_work){NO_SOFTIRQ};
}

/* A packet that is forwarded, or that answers one at once, is still that sender's doing. */
static struct in_transit leaving_now(const struct ktr_event *event, uint32_t length)
{
	const struct packet *cause = packet_in_hand(event);
	uint64_t now = event->model->now;

	if (cause)
		return (struct in_transit){cause->sender, cause->sent_at, now, length};
	return (struct in_transit){event->task->pid && !context_of(event) ? event->task : NULL, now,
				   now, length};
}

static struct in_transit *entry_of(const struct ktr_event *event,
				   const struct packet_fields *fields)
{
	return arena_map_at(event->model->arena, event->model->packets->in_transit,
			    number_in(event, fields->buffer), sizeof(struct in_transit));
}

static void on_queue(void *context, const struct ktr_event *event)
{
	const struct packet_fields *fields = context;

	*entry_of(event, fields) = leaving_now(event, number_in(event, fields->length));
}

/* A queueing discipline may hold a packet back, and send it from NET_TX or in another task. */
static void on_loop(void *context, const struct ktr_event *event)
{
	const struct packet_fields *fields = context;
	const struct softirq_work *work = work_of(event);
	struct in_transit *entry = entry_of(event, fields);
	uint32_t length = number_in(event, fields->length);
	bool may_dequeue = work ? work->vector == SOFTIRQ_NET_TX : !context_of(event);

	if (!may_dequeue || entry->is_looped || entry->length != length + ETHERNET_HEADER ||
	    !model_intact_since(event->model, entry->seen_at))
		*entry = leaving_now(event, length);
	entry->length = length;
	entry->is_looped = true;
}

static void on_receive(void *context, const struct ktr_event *event)
{
	const struct packet_fields *fields = context;
	struct model *model = event->model;
	struct softirq_work *work = work_of(event);
	uint64_t buffer = number_in(event, fields->buffer);
	struct in_transit *entry = map_remove(model->packets->in_transit, buffer);
	bool is_local = entry && entry->is_looped &&
			entry->length == number_in(event, fields->length) &&
			model_intact_since(model, entry->seen_at);
	/* A bridge receives once more what its port has received. */
	bool is_same = work && work->has_packet && work->buffer == buffer && !entry;

	if (work && work->vector == SOFTIRQ_NET_RX && !is_same) {
		work->has_packet = true;
		work->buffer = buffer;
		work->packet =
			(struct packet){is_local ? entry->sender : NULL,
					is_local && entry->sender ? entry->sent_at : 0, work->since,
					is_local, text_in(event, fields->device)};
	}
	arena_delete(model->arena, entry);
}

static void read_address(struct cursor *header, size_t size, struct endpoint *end)
{
	struct bytes address = cursor_bytes(header, size);

	*end = (struct endpoint){{[10] = 0xff, 0xff}};
	if (!header->failed)
		memcpy(end->address + sizeof(end->address) - size, address.data, size);
}

/* The first bytes of an IP header, and the two ports after it unless it has options. */
static void on_header(void *context, const struct ktr_event *event)
{
	const struct packet_fields *fields = context;
	struct softirq_work *work = work_of(event);
	struct cursor header = cursor_over(field_bytes(fields->header, &event->item.record), true);
	uint64_t first = cursor_uint(&header, 1);
	bool is_ipv6 = first >> 4 == 6;
	size_t address_size = is_ipv6 ? 16 : 4;
	struct ends ends;

	cursor_bytes(&header, (is_ipv6 ? IPV6_HEADER : IPV4_HEADER) - 2 * address_size - 1);
	read_address(&header, address_size, &ends.remote);
	read_address(&header, address_size, &ends.local);
	if (is_ipv6 || (first & 0xf) * 4 == IPV4_HEADER) {
		ends.remote.port = cursor_uint(&header, 2);
		ends.local.port = cursor_uint(&header, 2);
	}
	if (work && work->has_packet && !header.failed)
		work->packet.ends = ends;
}

const char *packet_peer(struct model *model, const struct packet *packet)
{
	const struct ends *ends = &packet->ends;

	if (endpoint_is_wildcard(&ends->remote))
		return NULL;
	const char *text = endpoint_text(model->arena, &ends->remote);

	if (ends->remote.port && ends->remote.port <= ends->local.port)
		return text;
	return arena_intern(model->arena, (struct bytes){text, strrchr(text, ':') - text});
}

/* The same from either end, since both may be on this machine. */
static uint64_t key_of(const struct ends *ends)
{
	return XXH3_64bits(&ends->local, sizeof(ends->local)) +
	       XXH3_64bits(&ends->remote, sizeof(ends->remote));
}

static void on_retransmit(void *context, const struct ktr_event *event)
{
	const struct packet_fields *fields = context;
	struct model *model = event->model;

	if (!history_is_kept(model))
		return;
	struct ends ends = ends_in(event, &fields->ends);
	struct retransmits *kept = arena_map_at(model->arena, model->packets->retransmits,
						key_of(&ends), sizeof(*kept));

	kept->times[kept->count++ % MOST_RETRANSMITS] = model->now;
}

uint32_t packet_retransmits(const struct model *model, const struct packet *packet, uint64_t since)
{
	const struct retransmits *kept =
		map_get(model->packets->retransmits, key_of(&packet->ends));
	uint32_t count = 0;

	for (size_t i = 0; kept && i < MIN(kept->count, MOST_RETRANSMITS); i++)
		count += kept->times[i] >= since;
	return count;
}

static void listen_to(struct model *model, const struct format *format, event_handler *handle)
{
	struct packet_fields *fields = arena_new(model->arena, struct packet_fields);

	*fields =
		(struct packet_fields){format_field(format, "skbaddr"), format_field(format, "len"),
				       format_field(format, "name"),    format_field(format, "vec"),
				       format_field(format, "header"),  ends_fields_of(format)};
	model_listen(model, format, handle, fields);
}

void senders_start(struct model *model)
{
	static const struct {
		const char *name;
		event_handler *handle;
	} events[] = {
		{"irq:softirq_entry", on_softirq},
		{"irq:softirq_exit", on_end_of_softirq},
		{"napi:napi_poll", on_end_of_poll},
		{"net:net_dev_queue", on_queue},
		{"net:netif_rx", on_loop},
		{"net:netif_receive_skb", on_receive},
		{"tcp:tcp_retransmit_skb", on_retransmit},
	};
	const struct field *buffer = format_field(model_format(model, "net:netif_rx"), "skbaddr");

	if (!buffer || buffer->shape != FIELD_NUMBER || !trace_has(model, "net:netif_rx", false) ||
	    !trace_has(model, "net:netif_receive_skb", false) ||
	    !trace_has(model, "irq:softirq_entry", false))
		return;
	model->packets = arena_new(model->arena, struct packets);
	*model->packets = (struct packets){arena_map(model->arena), arena_map(model->arena)};
	for (size_t i = 0; i < COUNT_OF(events); i++)
		listen_to(model, model_format(model, events[i].name), events[i].handle);
	listen_to(model, needed_probe(model->meta, "ipv4_packet"), on_header);
	listen_to(model, needed_probe(model->meta, "ipv6_packet"), on_header);
}
