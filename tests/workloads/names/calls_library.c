/* Spends its time in memcpy(). */
#include <string.h>

#include "../spin.h"

char from[1 << 20], to[1 << 20];
volatile size_t size = sizeof(to);

int main(void)
{
	FOR_MS (400) {
		for (int i = 0; i < 20; i++)
			memcpy(to, from, size);
	}
}
