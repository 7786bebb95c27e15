/*
 * i386 [COMMAND...]: a 32-bit program that needs no libc. It reads its input to the end, makes
 * known calls, and then becomes COMMAND.
 */
enum {
	EXIT = 1,
	FORK = 2,
	READ = 3,
	WAITPID = 7,
	EXECVE = 11,
	GETPPID = 64,
	GETUID32 = 199,
	FUTEX = 240,
	FUTEX_TIME64 = 422,
	WAIT_PRIVATE = 128,
};

static int gate;

/* Not static, which would let the compiler pass arguments in registers. */
const char *greet(const char *whom, int times);
void start(char **words);

static long call(long number, const void *first, long second, long third, const void *fourth)
{
	/* A stack has the address after the trap, which so is still in this function. */
	__asm__ volatile("int $0x80; nop"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third), "S"(fourth)
			 : "memory");
	return number;
}

__attribute__((noinline)) const char *greet(const char *whom, int times)
{
	__asm__ volatile("" ::"r"(times) : "memory");
	return whom + 1;
}

void start(char **words)
{
	static const int time32[] = {0, 20000000};
	static const long long time64[] = {0, 20000000};
	static char byte;

	while (call(READ, 0, (long)&byte, 1, 0) > 0)
		;
	for (int i = 0; i < 3; i++)
		call(GETPPID, 0, 0, 0, 0);
	if (!call(FORK, 0, 0, 0, 0)) {
		call(GETUID32, 0, 0, 0, 0);
		call(EXIT, 0, 0, 0, 0);
	}
	call(WAITPID, (void *)-1, 0, 0, 0);
	call(FUTEX, &gate, WAIT_PRIVATE, 0, time32);
	call(FUTEX_TIME64, &gate, WAIT_PRIVATE, 0, time64);
	greet("world", 7);
	if (words[1])
		call(EXECVE, words[1], (long)(words + 1), 0, 0);
	call(EXIT, 0, 0, 0, 0);
}

__asm__(".globl _start; _start: lea 4(%esp), %eax; push %eax; call start");
