/* shapes N: calls each of these N times. Built with -O2, each leaves in a different way. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

int call_other_twin(int n);

static volatile int sink;

TRACED void empty(void)
{
}

TRACED void naps_by_tail_call(void)
{
	usleep(20000);
}

TRACED int by_switch(int n)
{
	switch (n % 6) {
	case 0:
		return sink + 1;
	case 1:
		return sink * 3;
	case 2:
		return sink - 7;
	case 3:
		return sink << 2;
	case 4:
		return sink ^ 9;
	default:
		return sink / 5;
	}
}

TRACED __attribute__((cold)) void complain(void)
{
	sink++;
}

TRACED int with_cold_part(int n)
{
	if (n % 2) {
		complain();
		complain();
		return -1;
	}
	return by_switch(n) + 1;
}

/* Deeper than the 64 returns that the kernel's uretprobes can await. */
TRACED int descend(int depth)
{
	sink = depth ? descend(depth - 1) : 0;
	return depth;
}

TRACED int jumps_out(jmp_buf back, int n)
{
	if (n % 2)
		longjmp(back, 1);
	return n;
}

static inline __attribute__((always_inline)) void only_inlined(int n)
{
	sink = n; /* the inlined line */
}

static TRACED int twin(int n)
{
	return n + 1;
}

static TRACED void try_jump(int n)
{
	jmp_buf back;

	if (!setjmp(back))
		jumps_out(back, n);
}

int main(int argc, char **argv)
{
	int (*volatile compare)(const void *, const void *, size_t) = memcmp;
	int count = atoi(argv[1]);

	for (int i = 0; i < count; i++) {
		empty();
		only_inlined(i);
		sink = with_cold_part(i); /* the plain line */
		sink = twin(i) + call_other_twin(i);
		sink = compare("abcdefghijklm", "abcdefghijklz", 13);
		try_jump(i);
		only_inlined(i);
	}
	naps_by_tail_call();
	descend(99);
	return 0;
}
