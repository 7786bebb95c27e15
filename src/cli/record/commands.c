#include "cli/record/commands.h"

#include "config.h"

/* clang-format off */
const struct command *const kernel_commands[] = {
	&record_command,
	&uprobe_command,
	&kprobe_command,
	&stream_command,
	&top_command,
	&stat_command,
	&start_command,
#if HAVE_READER
	&show_command,
	&pause_command,
	&resume_command,
	&save_command,
#endif
	&stop_command,
	&extract_command,
#if HAVE_READER
	&hist_command,
	&stack_command,
#endif
	&list_command,
	&doctor_command,
	&reset_command,
	NULL,
};
/* clang-format on */

int expect_no_words(const char *command, const struct arguments *arguments, struct error *err)
{
	if (!arguments->count)
		return 0;
	return fail_usage(err, "%s does not take '%s'\nSee 'ktr %s --help'.", command,
			  arguments->words[0], command);
}
