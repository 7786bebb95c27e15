#include "base/units.h"
#include "cli/record/commands.h"
#include "session/terminal.h"
#include "tracefs/journal.h"

static int run(void *settings, const struct arguments *arguments, struct error *err)
{
	bool all = *(const bool *)settings;

	if (expect_no_words("reset", arguments, err))
		return -1;
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(err);

	if (!top)
		return -1;
	struct leftovers found =
		journal_sweep(top, all ? SWEEP_KEPT_TOO : SWEEP_DEAD, &terminal_warnings);
	unsigned removed = found.dead + (all ? found.kept : 0);

	if (found.stuck)
		return fail(err, "not all that ktr had left could be removed");
	if (removed)
		say("removed what %u earlier recording%s had left", removed, plural(removed));
	else
		say("nothing was left over");
	if (found.kept && !all)
		say("'ktr start' is recording: 'ktr stop' saves that, and 'ktr reset --all' drops it");
	if (found.running)
		say("left %u running ktr alone", found.running);
	return EXIT_DONE;
}

static const struct flag flags[] = {
	{0, "all", NULL, "also drop what 'ktr start' is recording", set_true},
	{0},
};

const struct command reset_command = {
	.name = "reset",
	.summary = "remove what a ktr that was killed has left in the kernel",
	.usage = "[--all]",
	.description =
		"Undoes the changes of a ktr that died together with its guard process. It touches\n"
		"nothing else: no running ktr, and no other program's events, probes or filters.",
	.examples = "ktr reset\nktr reset --all\tAlso end a 'ktr start', without saving it.",
	.groups = (const struct flag_group[]){{"Options", flags}, {0}},
	.settings_size = sizeof(bool),
	.run = run,
};
