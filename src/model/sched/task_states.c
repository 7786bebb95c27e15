#include "model/sched/task_states.h"

/* Takes the entries of the print format's table, which look like { 0x02, "D" }. */
void task_states_parse(struct task_states *states, const struct format *sched_switch)
{
	bool any = false;

	*states = (struct task_states){0};
	for (const char *at = sched_switch->print; (at = strchr(at, '{')); at++) {
		char *end;
		uint64_t value = strtoull(at + 1 + strspn(at + 1, " ("), &end, 0);

		end += strspn(end, " ),UL");
		if (__builtin_popcountll(value) != 1 || end[0] != '"' || !end[1] || end[2] != '"')
			continue;
		states->letters[__builtin_ctzll(value)] = end[1];
		any = true;
	}
	if (!any)
		*states = (struct task_states){"SDTtXZPI"};
}

void task_states_name(const struct task_states *states, uint64_t state, char text[STATE_TEXT_SIZE])
{
	size_t used = 0;

	for (; state && used + 3 <= STATE_TEXT_SIZE; state &= state - 1) {
		char letter = states->letters[__builtin_ctzll(state)];

		if (letter && used)
			text[used++] = '|';
		if (letter)
			text[used++] = letter;
	}
	text[used] = '\0';
}
