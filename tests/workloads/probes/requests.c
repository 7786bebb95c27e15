/* requests quick|slow: calls whose arguments, results and least durations are known. */
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))

static jmp_buf way_out;

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* It returns on another CPU, and every tenth call fails. */
PROBED int serve(int id, const char *path)
{
	move_to(id % 2);
	return id % 10 ? id : -id;
}

PROBED int descend(int depth)
{
	return depth ? descend(depth - 1) + 10 : 0;
}

PROBED int escape(int id)
{
	if (id % 2)
		longjmp(way_out, 1);
	return id;
}

PROBED int nap(int ms, int result)
{
	usleep(ms * 1000);
	return result + descend(0);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "slow"))
		return nap(0, 0) + nap(2500, 0) + nap(300, -1) + nap(0, 1);
	for (int id = 1; id <= 100; id++)
		serve(id, id % 4 ? "/index" : "/api/users");
	descend(5);
	for (volatile int id = 0; id < 6; id++)
		if (!setjmp(way_out))
			escape(id);
	for (int i = 0; i < 3; i++) {
		close(open("/dev/null", O_RDONLY));
		open("/dev/null/none", O_RDONLY);
	}
	return 0;
}
