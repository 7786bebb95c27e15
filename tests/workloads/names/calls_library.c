/* Spends its time in memcpy(), or with -DTINY on the way to an empty function of a library. */
#include <string.h>

#include "../spin.h"

void tiny(void);
char from[1 << 20], to[1 << 20];
volatile size_t size = sizeof(to);

int main(void)
{
	FOR_MS (400) {
#ifdef TINY
		for (int i = 0; i < 1000000; i++)
			tiny();
#else
		for (int i = 0; i < 20; i++)
			memcpy(to, from, size);
#endif
	}
}
