/* Two stacks take turns 10 times, each inside a function that ends in a tail call. */
#include <stdio.h>
#include <ucontext.h>

#define TURNS 10

__attribute__((noipa)) int pass_turn(ucontext_t *from, ucontext_t *to)
{
	return swapcontext(from, to);
}

static void partner(ucontext_t *own, ucontext_t *other)
{
	for (;;)
		pass_turn(own, other);
}

int main(void)
{
	char stack[65536];
	ucontext_t first, second;

	getcontext(&second);
	second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	makecontext(&second, (void (*)(void))partner, 2, &second, &first);
	for (int i = 0; i < TURNS; i++)
		pass_turn(&first, &second);
	puts("done");
	return 0;
}
