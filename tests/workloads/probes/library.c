/* A C library with two versions of one symbol, and calls that an exception may pass through. */
#define TRACED __attribute__((noipa))

TRACED int scale_by_two(int n)
{
	return 2 * n;
}
__asm__(".symver scale_by_two, scale@V1");

TRACED int scale_by_three(int n)
{
	return 3 * n;
}
__asm__(".symver scale_by_three, scale@@V2");

TRACED int visit(int (*callback)(int), int n)
{
	return callback(n) + 1;
}

TRACED int forward(int (*callback)(int), int n)
{
	return callback(n + 2);
}
