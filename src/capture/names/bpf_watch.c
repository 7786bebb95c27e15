#include "capture/names/bpf_watch.h"

#include <linux/bpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "capture/host.h"
#include "capture/perf/perf_record.h"

#define RING_SIZE (64 << 10)

static bool open_on(struct bpf_watch *watch, uint32_t cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
		.ksymbol = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	CLEANUP(close_at) int fd = perf_open(&attr, -1, (int)cpu);
	struct ring *ring = &watch->rings.items[watch->rings.count];

	if (fd < 0 || ring_open(ring, cpu, MAX(RING_SIZE, getpagesize()), CLOCK_MONOTONIC))
		return false;
	watch->rings.count++;
	return !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) &&
	       array_add(&watch->fds, take_fd(&fd));
}

void bpf_watch_open(struct bpf_watch *watch)
{
	CLEANUP(ids_free) struct ids online = {0};
	struct error ignored;

	allow_many_files();
	if (read_online_cpus(&online, &ignored) || !array_reserve(&watch->rings, online.count))
		return;
	array_each (cpu, &online)
		if (!open_on(watch, *cpu))
			return;
}

void bpf_watch_close(struct bpf_watch *watch)
{
	array_each (fd, &watch->fds)
		close(*fd);
	array_each (ring, &watch->rings)
		ring_close(ring);
	array_free(&watch->fds);
	array_free(&watch->rings);
}

bool bpf_watch_collect(struct bpf_watch *watch, struct symtab *changes)
{
	array_each (ring, &watch->rings) {
		ring_refresh(ring);
		for (struct bytes record; (record = ring_peek(ring)).size;
		     ring_consume(ring, record)) {
			struct symbol symbol;

			if (perf_record_type(record) == PERF_RECORD_KSYMBOL &&
			    perf_read_ksymbol(record, perf_record_time(record), &symbol) &&
			    !symtab_add(changes, &symbol))
				return false;
		}
	}
	return true;
}

bool bpf_watch_has_new_programs(struct bpf_watch *watch)
{
	uint32_t before = watch->newest_program;
	union bpf_attr query;

	memset(&query, 0, sizeof(query));
	for (query.start_id = before;
	     !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &query, sizeof(query));)
		watch->newest_program = query.start_id = query.next_id;
	return watch->newest_program != before;
}
