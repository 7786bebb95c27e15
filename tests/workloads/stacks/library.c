/* Built twice, with the same code under two names. */
#include <unistd.h>

int ENTRY(void);

int ENTRY(void)
{
	return usleep(50000) + 1;
}
