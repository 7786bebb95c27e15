#include <sys/stat.h>

#include "cli/convert.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "cli/terminal.h"

struct settings {
	struct input input;
	const char *output, *format, *version;
};

static const struct flag export_flags[] = {
	{'o', "output", "OUT", "the file to write (trace.dat); - is standard output", set_text,
	 offsetof(struct settings, output)},
	{0, "format", "FORMAT", "dat or ktr, where OUT's suffix does not say", set_text,
	 offsetof(struct settings, format)},
	{0, "file-version", "6|7", "of a trace.dat: 7 is compressed, and 6 is for older tools",
	 set_text, offsetof(struct settings, version)},
	{0},
};

static int choose_format(struct settings *settings, enum trace_format *format, struct error *err)
{
	const char *name = settings->format, *version = settings->version;

	if (!settings->output)
		settings->output = name && !strcmp(name, "ktr") ? "trace.ktr" : "trace.dat";
	if (!name) {
		const char *dot = strrchr(settings->output, '.');

		name = !dot || strchr(dot, '/') ? "dat" : dot + 1;
	}
	if (strcmp(name, "dat") != 0 && strcmp(name, "ktr") != 0)
		return fail_usage(err,
				  "'%s' is not a format that ktr exports\n"
				  "End OUT in .dat or .ktr, or give --format dat or ktr.",
				  name);
	if (version && *name == 'k')
		return fail_usage(err, "--file-version is for a trace.dat");
	if (version && strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
		return fail_usage(err, "--file-version: '%s' is not 6 or 7", version);
	*format = *name == 'k' ? TRACE_KTR : version && *version == '6' ? TRACE_DAT_6 : TRACE_DAT_7;
	return 0;
}

static bool is_same_file(int fd, const char *path, int (*examine)(const char *, struct stat *))
{
	struct stat open_file, named;

	return !fstat(fd, &open_file) && !examine(path, &named) &&
	       open_file.st_dev == named.st_dev && open_file.st_ino == named.st_ino;
}

static int protect_input(const struct source *source, const char *output, struct error *err)
{
	CLEANUP(buffer_free) struct buffer old = {0};

	if (is_same_file(source->fd, strcmp(output, "-") ? output : "/dev/stdout", stat))
		return fail_usage(err, "%s is the trace being read\nName another output with -o.",
				  output);
	buffer_printf(&old, "%s.old", output);
	if (!access(output, F_OK) && is_same_file(source->fd, buffer_text(&old), lstat))
		return fail_usage(err,
				  "the existing %s would replace %s, the trace being read\n"
				  "Name another output with -o.",
				  output, buffer_text(&old));
	return 0;
}

static void announce(const char *path, enum trace_format format, struct converted done)
{
	bool is_file = strcmp(path, "-") != 0;

	say("wrote %s event%s to %s (%s)", show_count(done.events).text, plural(done.events),
	    is_file ? path : "standard output", show_size(done.bytes).text);
	if (is_file && format != TRACE_KTR && !ends_with(path, ".dat"))
		say("KernelShark opens only files whose name ends in .dat");
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	enum trace_format format = TRACE_DAT_7;
	struct converted done;

	if (choose_format(settings, &format, err))
		return -1;
	AUTO(source_close)
	struct source *source = input_open(&settings->input, arguments, SOURCE_REWINDABLE, err);
	CLEANUP(stream_close) struct stream stream = {0};
	CLEANUP(output_close) struct output output = {0};

	if (!source || protect_input(source, settings->output, err) ||
	    stream_open(&stream, source, &settings->input.selection, err) ||
	    output_open(&output, settings->output, err))
		return -1;
	stream.merge.before_read = input_show_progress;
	stream.merge.context = &stream;
	if (convert_stream(&stream, output.fd, format, &done, err) || output_publish(&output, err))
		return -1;
	if (!done.events)
		input_explain_nothing(&stream);
	announce(settings->output, format, done);
	return input_verdict(&settings->input, source, err);
}

const struct command export_command = {
	.name = "export",
	.summary = "write a trace, or a part of it, as a trace.dat or a .ktr file",
	.usage = "[FILE] [-o OUT] [OPTION...]",
	.description =
		"Converts between .ktr and trace.dat, the format of trace-cmd and KernelShark.\n"
		"OUT's suffix gives the format. An existing OUT becomes OUT.old.",
	.examples =
		"ktr export && kernelshark trace.dat\tLook at trace.ktr in KernelShark.\n"
		"ktr export --from +2s --to +3s --comm nginx -o slow.dat\tCut out one second of one program.\n"
		"ktr export old.dat -o old.ktr\tMake a trace.dat smaller and quicker to read.",
	.groups =
		(const struct flag_group[]){
			{"Input and output", input_flags, offsetof(struct settings, input)},
			{NULL, export_flags, 0},
			{"Select", select_flags, offsetof(struct settings, input)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = input_free,
};
