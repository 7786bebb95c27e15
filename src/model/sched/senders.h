/* Who sent the packet that a network softirq is handling, which is then what wakes a receiver. */
#pragma once

#include "model/descriptors/connections.h"

struct packet {
	const struct ktr_task *sender; /* NULL if it came from another host, or a timer sent it */
	uint64_t sent_at;
	uint64_t softirq_began;
	bool is_local;
	const char *device;
	struct ends ends; /* zeroes unless the trace has its header */
};

/* Leaves `model->packets` NULL if the trace has no events of packets. */
void senders_start(struct model *model);
/* The one whose arrival this wakeup is for, or NULL. */
const struct packet *packet_that_wakes(const struct ktr_event *event, const struct ktr_task *woken);
/* "10.0.0.2:5432", or NULL. A port above ours is left out: it is a client's, and used once. */
const char *packet_peer(struct model *model, const struct packet *packet);

#define MOST_RETRANSMITS 32
/*
 * How many segments this machine has sent again on its connection since then, up to that many. Only
 * those count that came while the history was being kept.
 */
uint32_t packet_retransmits(const struct model *model, const struct packet *packet, uint64_t since);
