/* Calls each function once. Every integer argument has a value of its own. */
#include <stdbool.h>

#define TRACED __attribute__((noinline))

struct pair {
	long first, second;
};
struct mixed {
	double real;
	int whole;
};
struct big {
	long words[5];
};
enum colour {
	RED,
	GREEN = 5
};

static volatile long sink;

TRACED short narrow(signed char a, unsigned short b, bool c, enum colour d)
{
	sink = a + b + c + d;
	return (short)(a - 1);
}

TRACED int after_floats(double x, int a, float y, long b)
{
	sink = (long)(x + y);
	return a + (int)b;
}

TRACED long on_stack(long a, long b, long c, long d, long e, long f, int g, const char *h)
{
	return a + b + c + d + e + f + g + (long)__builtin_strlen(h);
}

TRACED long after_structs(struct pair p, int a, struct mixed m, struct big g, int b)
{
	return p.second + a + m.whole + (long)m.real + g.words[4] + b;
}

/* The pair does not fit in the one register left, which f then takes. */
TRACED long after_spill(int a, int b, int c, int d, int e, struct pair p, int f, int g)
{
	return a + b + c + d + e + p.first + f + g;
}

TRACED struct big returns_big(int a)
{
	return (struct big){{a, a, a, a, sink}};
}

TRACED struct pair returns_pair(int a)
{
	return (struct pair){a, sink};
}

TRACED int after_long_double(int a, long double x, int b)
{
	return a + (int)x + b;
}

TRACED const char *awkward_names(int ret, int common_pid)
{
	return ret < common_pid ? "less" : "more";
}

/* An optimizer drops `unused`, so that `kept` moves to the first register. */
static TRACED int shrunk(int unused, int kept)
{
	sink = kept;
	return kept;
}

int main(int argc, char **argv)
{
	struct pair pair = {101, 102};

	sink = narrow(-3, 60000, true, GREEN);
	sink = after_floats(1.5, 11, 2.5F, -12);
	sink = on_stack(1, 2, 3, 4, 5, 6, -7, "eight");
	sink = after_structs(pair, 21, (struct mixed){1.0, 103}, (struct big){{0}}, 22);
	sink = after_spill(31, 32, 33, 34, 35, pair, 36, 37);
	sink = returns_big(41).words[0];
	sink = returns_pair(42).first;
	sink = after_long_double(51, 1.0L, 52);
	sink = (long)awkward_names(61, 62);
	shrunk(argc + 70, argc + 71);
	return 0;
}
