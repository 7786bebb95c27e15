#include "cli/record/commands.h"
#include "cli/record/recording.h"

static int run(void *settings, const struct arguments *arguments, struct error *err)
{
	if (recording_settle(settings, arguments->words, arguments->whole, err))
		return -1;
	return recording_run(settings, &(struct recording_use){0}, err);
}

static const struct flag_group groups[] = {
	WHAT_GROUPS(0),
	WHO_AND_HOW_GROUPS(0),
	{NULL, output_flags},
	{0},
};

const struct command record_command = {
	.name = "record",
	.summary = "record events, functions or a profile to a file",
	.usage = "[WHAT] [WHO] [HOW] [[--] COMMAND...]",
	.description =
		"Records COMMAND with its threads and children, or the processes of -P, or the\n"
		"whole machine, until COMMAND ends, -d runs out or you press Ctrl-C. With no WHAT\n"
		"it records --sched --offcpu --profile. The exit status is COMMAND's.",
	.examples = "ktr record make -j8\tWhere a build spends its time, on and off the CPU.\n"
		    "ktr record -e sched -a sleep 5\tThe scheduler, on the whole machine.\n"
		    "ktr record -e sys_enter_write -f 'fd == 2' -P 1234 -d 10s\t"
		    "One process's writes to standard error.\n"
		    "ktr record -g vfs_read cat /etc/hostname\tAll that vfs_read calls.",
	.groups = groups,
	.first_word_ends_options = true,
	.settings_size = sizeof(struct recording_settings),
	.run = run,
	.free_settings = recording_settings_free,
};
