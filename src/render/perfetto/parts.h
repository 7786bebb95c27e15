/*
 * What the files that write Perfetto's format share. Its trace processor sorts all packets by time,
 * so they may be written in any order. At one time, that of the file holds.
 */
#pragma once

#include "render/perfetto/perfetto.h"
#include "render/protobuf.h"

/* The fields of TracePacket. Each file has those of the messages that it writes. */
enum packet_field {
	PACKET_FTRACE_EVENTS = 1,
	PACKET_PROCESS_TREE = 2,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_SYSTEM_INFO = 45,
	PACKET_COMPRESSED = 50,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_PERF_SAMPLE = 66,
};

enum descriptor_field {
	DESCRIPTOR_UUID = 1,
	DESCRIPTOR_NAME = 2,
	DESCRIPTOR_PROCESS = 3,
	DESCRIPTOR_THREAD = 4,
	DESCRIPTOR_PARENT = 5,
	DESCRIPTOR_COUNTER = 8,
};

#define NO_TIME UINT64_MAX

/* An open packet, and the one message in it. */
struct packet {
	size_t start, message;
};

/* packets.c. Nothing may be interned or described while a packet is open. */
void packets_start(struct perfetto *perfetto, const char *sampled);
struct packet packet_open(struct perfetto *perfetto, uint64_t ts, enum packet_field field);
void packet_close(struct perfetto *perfetto, struct packet packet);
/* Hands the packets to the outlet. False once a write has failed. */
bool packets_flush(struct perfetto *perfetto);
bool packets_flush_if_full(struct perfetto *perfetto);

/* A thing's number, by its address; 0 if it has none yet. */
static inline uint64_t interned_id(const struct perfetto *perfetto, enum interned kind,
				   const void *thing)
{
	return (uintptr_t)map_get(&perfetto->interned[kind], (uintptr_t)thing);
}

/* An open entry, which has its number and waits for its other fields. */
struct entry {
	struct packet packet;
	size_t start;
	uint64_t id;
};

struct entry entry_open(struct perfetto *perfetto, enum interned kind, const void *thing);
uint64_t entry_close(struct perfetto *perfetto, struct entry entry);
uint64_t intern_text(struct perfetto *perfetto, enum interned kind, const char *text);

/* threads.c. A thread whose process is unknown is a process of its own. */
struct known_process {
	int32_t pid, parent_pid;
	uint64_t seen_at;
	uint64_t uuid; /* of its track; 0 while it needs none */
	bool is_named;
};

struct known_thread {
	int32_t tid;
	struct known_process *process;
	uint64_t seen_at, uuid;
	bool is_named;
};

/* `ts` is a time at which it lives. */
struct known_thread *thread_of_track(struct perfetto *perfetto, const struct track *track,
				     uint64_t ts);
/* NULL if the file knows the thread already. */
struct known_thread *thread_born(struct perfetto *perfetto, const struct track_wakeup *birth);
uint64_t thread_uuid(struct perfetto *perfetto, struct known_thread *thread);
/* Of the process that has this id, or else a thread with it. */
uint64_t process_uuid(struct perfetto *perfetto, int32_t pid, uint64_t ts);
void threads_name(struct perfetto *perfetto, const struct track_list *list);

/* sched.c */
bool sched_numbers_states_anew(const char *release);
void sched_switch(struct perfetto *perfetto, const struct track_switch *change);
void sched_wake(struct perfetto *perfetto, const struct track_wakeup *wakeup);
/* Tells where a sleep waited. */
void sched_place(struct perfetto *perfetto, const struct track_row *sleep);
/* Lets the tid pass to another thread. */
void sched_end_thread(struct perfetto *perfetto, int32_t tid, uint64_t ts, uint32_t cpu);
void sched_note_loss(struct perfetto *perfetto, uint32_t cpu);
void sched_finish(struct perfetto *perfetto);
void sched_free(struct perfetto *perfetto);

/* slices.c: slices, instants and the values of counters. */
void slices_add(struct perfetto *perfetto, const struct track_row *row);
void slices_finish(struct perfetto *perfetto);

/* samples.c */
void samples_add(struct perfetto *perfetto, const struct track_row *row);
