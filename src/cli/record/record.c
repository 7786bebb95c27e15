#include "cli/flight/flight.h"
#include "cli/record/commands.h"

struct settings {
	struct recording_settings recording;
	struct flight_settings flight;
};

static int run(void *context, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = context;
	struct recording_settings *recording = &settings->recording;

	if (flight_narrow(&settings->flight, &recording->plan, err) ||
	    recording_settle(recording, arguments->words, arguments->whole, err))
		return -1;
	if (!flight_is_asked(&settings->flight))
		return recording_run(recording, &(struct recording_use){0}, err);
	return flight_run(&settings->flight, recording, err);
}

static void free_settings(void *context)
{
	struct settings *settings = context;

	recording_settings_free(&settings->recording);
	flight_settings_free(&settings->flight);
}

static const struct flag_group groups[] = {
	WHAT_GROUPS_WITH_MIN(0),
	WHO_AND_HOW_GROUPS(0),
	{NULL, output_flags},
	{"Flight recorder", flight_flags, offsetof(struct settings, flight)},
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
	.examples =
		"ktr record make -j8\tWhere a build spends its time, on and off the CPU.\n"
		"ktr record -e sched -a sleep 5\tThe scheduler, on the whole machine.\n"
		"ktr record -e sys_enter_write -f 'fd == 2' -P 1234 -d 10s\t"
		"One process's writes to standard error.\n"
		"ktr record -g vfs_read cat /etc/hostname\tAll that vfs_read calls.\n"
		"ktr record -a --when 'wakeup > 5ms' --keep 3\tWait for the three worst wakeups.\n"
		"ktr record --timerlat --cpus 2-3 -d 1m\tHow late a real-time thread wakes up there.",
	.groups = groups,
	.first_word_ends_options = true,
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
