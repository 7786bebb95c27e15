/* Built twice, with the same code under two names. */
#include "../nap.h"

int ENTRY(void);

int ENTRY(void)
{
	SLEEP_US(50000);
	return 1;
}
