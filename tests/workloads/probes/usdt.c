/* usdt N: fires USDT probes whose arguments lie in every kind of place, N times each. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) \
	volatile unsigned short shop_##name##_semaphore __attribute__((used, section(".probes")))

SEMAPHORE(widths);
SEMAPHORE(constants);
SEMAPHORE(memory);
SEMAPHORE(guarded);
SEMAPHORE(order__start);
SEMAPHORE(order__done);
SEMAPHORE(mixed);

struct item {
	long id;
	short stock;
	const char *name;
};

int total = -70000;
struct item featured = {7, -8, "lamp"};

__attribute__((noinline)) void widths(signed char a, unsigned char b, short c, unsigned short d,
				      int e, unsigned f, long g, unsigned long h)
{
	STAP_PROBE8(shop, widths, a, b, c, d, e, f, g, h);
}

__attribute__((noinline)) void memory(const struct item *item)
{
	STAP_PROBE5(shop, memory, item->stock, item->name, total, featured.stock, item);
}

static inline __attribute__((always_inline)) void order(int number, const char *kind)
{
	STAP_PROBE3(shop, order__start, number, kind, 3);
	STAP_PROBE1(shop, order__done, number);
}

int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 1, guarded = 0;

	for (int i = 0; i < count; i++) {
		widths(-1 - i, 200 + i, -300 - i, 60000 + i, -70000 - i, 4000000000U + i,
		       -5000000000L - i, -1UL - i);
		STAP_PROBE3(shop, constants, -5, 4000000000U, 0);
		memory(&(struct item){i, -2 - i, "chair"});
		if (shop_guarded_semaphore) {
			guarded++;
			STAP_PROBE(shop, guarded);
		}
		order(i, "buying");
		order(100 + i, "selling");
		STAP_PROBE1(shop, mixed, -1 - i);
		STAP_PROBE1(shop, mixed, 5000000000L + i);
	}
	printf("guarded %d\n", guarded);
	return 0;
}
