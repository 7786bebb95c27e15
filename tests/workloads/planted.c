/*
 * Faults for `ktr why` to find, each in one marked span among quick ones. Needs root.
 * Usage: planted hog|holder|chain|inversion|boost|unpreempted|spin|worker, or planted disk DEVICE
 */
#include "planted.h"

#define QUICK_SPANS 50
#define READS 50

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t may_go;

static void *hog(void *unused)
{
	become("hog", 20);
	sem_post(&is_ready);
	sem_wait(&may_go);
	burn();
	return unused;
}

static TRACED void nap_with_lock(void)
{
	pthread_mutex_lock(&table_lock);
	sem_post(&is_ready);
	sem_wait(&may_go);
	usleep(FAULT_MS * 1000);
	pthread_mutex_unlock(&table_lock);
}

static void *holder(void *unused)
{
	become("holder", 0);
	nap_with_lock();
	return unused;
}

static void *low(void *unused)
{
	become("low", 10);
	pthread_mutex_lock(&table_lock);
	sem_post(&is_ready);
	pthread_mutex_unlock(&table_lock);
	return unused;
}

static TRACED void look_up(void)
{
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
}

static TRACED void fetch(int from)
{
	char byte;

	require(read(from, &byte, 1) == 1);
}

/* Returns a pipe that a new process writes to, once it has read `from` and perhaps worked. */
static int add_link(const char *name, int from, int works)
{
	int ends[2];

	require(!pipe(ends));
	if (fork())
		return ends[0];
	become(name, works ? 0 : 20);
	fetch(from);
	if (works)
		burn();
	_exit(write(ends[1], "", 1) != 1);
}

static void wait_for_chain(void)
{
	int go[2];

	require(!pipe(go));
	become("victim", 30);
	int answer = add_link("middle", add_link("last", go[0], 1), 0);

	mark("B|0|request");
	require(write(go[1], "", 1) == 1);
	fetch(answer);
}

static TRACED void load(const char *device)
{
	static char block[8192] __attribute__((aligned(4096)));
	int fd = open(device, O_RDONLY | O_DIRECT);

	memset(block, 1, sizeof(block));
	become("victim", 30);
	mark("B|0|request");
	for (int i = 0; i < READS; i++)
		require(read(fd, block, sizeof(block)) == sizeof(block));
}

static void *boosted(void *unused)
{
	become("low", 0);
	pthread_mutex_lock(&table_lock);
	sem_post(&is_ready);
	burn();
	pthread_mutex_unlock(&table_lock);
	return unused;
}

static void lend_priority(void)
{
	pthread_mutexattr_t inherits;

	pthread_mutexattr_init(&inherits);
	pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&table_lock, &inherits);
	become("victim", 30);
	start(boosted);
	mark("B|0|request");
	look_up();
}

/* The kernel wakes the victim with a lock held, so the other runs on for a moment. */
static void wake_from_below(void)
{
	int go[2];

	require(!pipe(go));
	become("victim", 30);
	int answer = add_link("low", go[0], 1);

	mark("B|0|request");
	require(write(go[1], "", 1) == 1);
	fetch(answer);
}

/* Reading that file gives each CPU's worker an item, and waits for them. */
static void wait_for_worker(void)
{
	int refresh = open("/proc/sys/vm/stat_refresh", O_RDONLY);
	char nothing;

	become("victim", 30);
	start(hog);
	sem_post(&may_go);
	mark("B|0|request");
	require(read(refresh, &nothing, 1) == 0);
}

static void spin(void)
{
	become("victim", atoi(getenv("PRIORITY") ?: "0"));
	mark("B|0|request");
	burn();
}

static void wait_for_thread(const char *fault)
{
	if (!strcmp(fault, "inversion"))
		become("victim", 30);
	start(!strcmp(fault, "holder") ? holder : hog);
	if (!strcmp(fault, "inversion"))
		start(low);
	mark("B|0|request");
	sem_post(&may_go);
	look_up();
}

int main(int argc, char **argv)
{
	require(argc > 1 && !sem_init(&may_go, 0, 0));
	set_up();
	for (int i = 0; i < QUICK_SPANS && argc == 2; i++) {
		mark("B|0|request");
		look_up();
		mark("E");
	}
	if (argc > 2)
		load(argv[2]);
	else if (!strcmp(argv[1], "chain"))
		wait_for_chain();
	else if (!strcmp(argv[1], "boost"))
		lend_priority();
	else if (!strcmp(argv[1], "unpreempted"))
		wake_from_below();
	else if (!strcmp(argv[1], "worker"))
		wait_for_worker();
	else if (!strcmp(argv[1], "spin"))
		spin();
	else
		wait_for_thread(argv[1]);
	mark("E");
	return 0;
}
