/*
 * steps ROUNDS PERCENT [swapped]: in each round, step_parse uses 4 ms of CPU time, step_compute
 * that percentage of 10 ms, step_check 2 ms, and step_store sleeps for 3 ms. When swapped,
 * step_verify takes the place of step_check.
 */
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

TRACED void step_parse(void)
{
	burn(4);
}

TRACED void step_compute(int percent)
{
	burn(percent / 10.0);
}

TRACED void step_check(void)
{
	burn(2);
}

TRACED void step_verify(void)
{
	burn(2);
}

TRACED void step_store(void)
{
	usleep(3000);
}

int main(int argc, char **argv)
{
	for (int round = 0; argc > 2 && round < atoi(argv[1]); round++) {
		step_parse();
		step_compute(atoi(argv[2]));
		(argc > 3 ? step_verify : step_check)();
		step_store();
	}
	return 0;
}
