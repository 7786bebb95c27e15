/* Has a function of the same name as one in profiled.c. */
#include "burn.h"

TRACED static void work(void)
{
	burn(100);
}

TRACED void second_twin(void)
{
	work();
}
