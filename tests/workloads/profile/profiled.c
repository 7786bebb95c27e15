/* Stacks that trip a profiler up. Each word of the command line runs the function of that name. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

void second_twin(void);

TRACED static void work(void)
{
	burn(200);
}

TRACED void twins(void)
{
	work();
	second_twin();
}

TRACED void bottom(void)
{
	burn(60);
}

TRACED void descend(int levels)
{
	burn(20);
	if (levels > 1)
		descend(levels - 1);
	else
		bottom();
}

TRACED void pong(int levels);

TRACED void ping(int levels)
{
	burn(20);
	pong(levels);
}

TRACED void pong(int levels)
{
	burn(20);
	if (levels > 1)
		ping(levels - 1);
}

TRACED void recursion(void)
{
	descend(5);
	ping(3);
}

TRACED void lines(void)
{
	burn(300);      /* the long burn */
	burn(100);      /* the short burn */
	bottom();       /* the call */
	usleep(300000); /* the long sleep */
	usleep(100000); /* the short sleep */
}

/* The tests give these other names, with objcopy. */
TRACED void odd_one(void)
{
	burn(40);
}

TRACED void odd_two(void)
{
	burn(40);
	odd_one();
}

TRACED void odd(void)
{
	prctl(PR_SET_NAME, "=a;b\n<i>\033[1m\xff");
	odd_two();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {{"twins", twins}, {"recursion", recursion}, {"lines", lines}, {"odd", odd}};

	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(modes) / sizeof(*modes); j++)
			if (!strcmp(argv[i], modes[j].name))
				modes[j].run();
	return 0;
}
