/* Sleeps three times in inlined code, and once in an out-of-line copy of the same function. */
#include "../nap.h"

#define INLINED static inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

static volatile int rounds;

INLINED void leaf(void)
{
	NAP();
}

INLINED void middle(void)
{
	leaf(); /* the inlined call */
	rounds++;
}

static CALLED void host(void)
{
	middle();
	middle();
}

static CALLED void other_host(void)
{
	leaf();
}

int main(void)
{
	void (*volatile called)(void) = leaf;

	host();
	other_host();
	called();
	return 0;
}
