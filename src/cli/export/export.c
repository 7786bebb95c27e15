#include "cli/export/export.h"

#include <glob.h>

#include "cli/export/parquet.h"
#include "cli/input.h"
#include "session/convert.h"
#include "session/output_file.h"
#include "session/terminal.h"

struct settings {
	struct input input;
	const char *output, *format, *version;
	struct analysis_options options;
	struct strings plugin_files;
	struct registry registry;
	struct strings table_names;
	struct table_settings tables;
};

static int copy_events(struct export_job *job, enum trace_format format, struct error *err)
{
	struct converted done = {0};
	int result = convert_stream(job->stream, job->outlet.fd, format, &done, err);

	job->count = done.events;
	return result;
}

static int export_dat(struct export_job *job, struct error *err)
{
	bool is_old = job->file_version && !strcmp(job->file_version, "6");

	return copy_events(job, is_old ? TRACE_DAT_6 : TRACE_DAT_7, err);
}

static int export_ktr(struct export_job *job, struct error *err)
{
	return copy_events(job, TRACE_KTR, err);
}

static const struct export_format formats[] = {
	{"dat", export_dat, "event"},
	{"ktr", export_ktr, "event"},
	{"svg", export_flame_graph, "frame", true, false,
	 "Open it in a browser to zoom and search."},
	{"folded", export_folded, "stack", true},
	{"callgrind", export_callgrind, "function", true, false, "Open it with kcachegrind."},
	{"pprof", export_pprof, "stack", true, false, "Open it with go tool pprof."},
	{"pftrace", export_perfetto, "timeline event", true, true, "Open it in Perfetto's UI."},
	{"json", export_chrome, "timeline event", true, true,
	 "Open it in speedscope or Chromium's Performance panel."},
	{"html", export_html, "report", true, true, "Open it in a browser."},
	{"parquet", NULL, "row", true, true},
};

const char *export_format_name(size_t index)
{
	return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

#define AT(member) offsetof(struct settings, member)

static const struct flag export_flags[] = {
	{'o', "output", "OUT", "the file to write (trace.dat); - is standard output", set_text,
	 AT(output)},
	{0, "format", "FORMAT", "a suffix without its dot, where OUT's does not say", set_text,
	 AT(format)},
	{0, "file-version", "6|7", "of a trace.dat: 7 is compressed, and 6 is for older tools",
	 set_text, AT(version)},
	{0},
};

static const struct flag picture_flags[] = {
	{0, "weight", "WEIGHT",
	 "cpu, offcpu, offwake, wall, critical[:SPAN], calls, locks, allocations, leaks or EVENT[.FIELD]",
	 set_text, AT(options.weight)},
	{0, "by", "KEY,...", "group by pid, tgid, comm, cgroup, cpu or object", set_text,
	 AT(options.by)},
	{0, "min", "DURATION", "leave out shorter calls and spans", set_duration,
	 AT(options.model.min_ns)},
	{0, "depth", "N", "only this many levels of calls", set_count, AT(options.model.depth)},
	{0, "root", "FUNC", "only calls of this function, or glob, and those within them", set_text,
	 AT(options.model.root)},
	{0, "invert", NULL, "in .svg and .folded, the innermost functions first", set_true,
	 AT(options.invert)},
	{0, "self", NULL, "keep ktr's own threads in profiles", set_true,
	 AT(options.model.shows_own_tasks)},
	{0, "plugin", "FILE.so",
	 "in .html and timelines, add this plugin's tab, spans and counters", add_text,
	 AT(plugin_files)},
	{0},
};

static int add_names(void *target, const char *value, struct error *err)
{
	if (!value[strspn(value, ", ")])
		return fail_usage(err, "no table is named");
	return strings_split(target, value, ", ") ? 0 : fail_memory(err);
}

static const struct flag parquet_flags[] = {
	{0, "table", "NAME,...", "only these tables of 'ktr sql'", add_names, AT(table_names)},
	{0},
};

static const struct export_format *find_format(const struct settings *settings, struct error *err)
{
	CLEANUP(buffer_free) struct buffer names = {0};
	const char *dot = settings->output ? strrchr(settings->output, '.') : NULL;
	const char *name = settings->format           ? settings->format
			   : !dot || strchr(dot, '/') ? "dat"
						      : dot + 1;

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (!strcmp(name, formats[i].name))
			return &formats[i];
		buffer_printf(&names, "%s.%s",
			      !i                          ? ""
			      : i + 1 < COUNT_OF(formats) ? ", "
							  : " or ",
			      formats[i].name);
	}
	fail_usage(err,
		   "'%s' is not a format that ktr exports\n"
		   "End OUT in %s,\nor give that word to --format.",
		   name, buffer_text(&names));
	return NULL;
}

static int check_options(const struct settings *settings, const struct export_format *format,
			 struct error *err)
{
	const struct analysis_options *options = &settings->options;
	const char *version = settings->version;

	if (version && format->write != export_dat)
		return fail_usage(err, "--file-version is for a trace.dat");
	if (version && strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
		return fail_usage(err, "--file-version: '%s' is not 6 or 7", version);
	if (settings->plugin_files.count && !format->runs_plugins)
		return fail_usage(
			err, "--plugin is for a .html, .pftrace or .json file, or for Parquet");
	if (format->write && (settings->table_names.count || tables_are_shaped(&settings->tables)))
		return fail_usage(err, "the options that choose tables are for --format parquet");
	if (!format->shapes && (options->weight || options->by || options->model.min_ns ||
				options->model.depth || options->model.root || options->invert))
		return fail_usage(
			err,
			"a .%s file holds whole events, and this option shapes a picture\n"
			"Choose events with -e, -F, --pid, --comm, --cpu, --from and --to.",
			format->name);
	return 0;
}

/* KCachegrind opens every file whose name begins with the one that it is given. */
static bool warn_of_namesake(const char *path)
{
	CLEANUP(buffer_free) struct buffer pattern = {0};
	glob_t found;

	for (const char *at = path; *at; at++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	buffer_add_text(&pattern, "?*");
	if (glob(buffer_text(&pattern), 0, NULL, &found))
		return false;
	say("warning: KCachegrind would add the costs of %s to it\nMove or remove that file first.",
	    found.gl_pathv[0]);
	globfree(&found);
	return true;
}

static void announce(const struct output *output, const struct export_format *format,
		     const struct export_job *job)
{
	const char *path = output->path;
	struct stat written;
	char size[48] = "";

	if (output->is_file && !fstat(output->fd, &written))
		snprintf(size, sizeof(size), " (%s)", show_size(written.st_size).text);
	say("wrote %s %s%s to %s%s", show_count(job->count).text, format->unit, plural(job->count),
	    is_standard_output(path) ? "standard output" : path, size);
	if (!output->is_file || (format->write == export_callgrind && warn_of_namesake(path)))
		return;
	if (format->write == export_dat && !ends_with(path, ".dat"))
		say("KernelShark opens only files whose name ends in .dat");
	if (format->next_step)
		say("%s", format->next_step);
}

static int write_out(const struct export_format *format, struct export_job *job, struct error *err)
{
	if (!format->write(job, err))
		return outlet_finish(&job->outlet, err);
	buffer_free(&job->outlet.text);
	return -1;
}

static int write_tables(struct settings *settings, const struct arguments *arguments,
			const char *folder, struct error *err)
{
	CLEANUP(close_dataset)
	struct opened_dataset opened = {
		&settings->input, {.options = settings->options, .registry = &settings->registry}};

	return open_dataset(&opened, &settings->tables, arguments->words, arguments->count, err)
		       ?: export_parquet(&opened, &settings->table_names, folder, err);
}

static int run(void *state, const struct arguments *arguments, struct error *err)
{
	struct settings *settings = state;
	const struct export_format *format = find_format(settings, err);
	char default_path[32];

	if (!format || check_options(settings, format, err))
		return -1;
	if (format->runs_plugins && registry_fill_with(&settings->registry, &settings->plugin_files,
						       &terminal_warnings, err))
		return -1;
	snprintf(default_path, sizeof(default_path), "trace.%s", format->name);
	const char *path = settings->output ? settings->output : default_path;

	if (!format->write)
		return write_tables(settings, arguments, path, err);
	settings->options.sysroot = settings->input.sysroot;
	settings->options.vmlinux = settings->input.vmlinux;
	AUTO(source_close)
	struct source *source = input_open(&settings->input, arguments, SOURCE_REWINDABLE, err);
	CLEANUP(stream_close) struct stream stream = {0};
	CLEANUP(output_close) struct output output = {0};

	if (!source || input_protect(&settings->input, path, err) ||
	    stream_open(&stream, source, &settings->input.selection, err) ||
	    (format->shapes ? output_open_text : output_open)(&output, path, err))
		return -1;
	struct export_job job = {
		&stream,     settings->input.path, settings->options,   settings->version,
		{output.fd}, arguments->whole,     &settings->registry, &settings->input};

	if (format->write == export_callgrind)
		output.backup_style = BACKUP_PREFIXED;
	input_follow(&settings->input, &stream);
	if (write_out(format, &job, err) || output_finish(&output, &terminal_warnings, err))
		return -1;
	if (!job.count && !format->shapes)
		input_explain_nothing(&stream);
	announce(&output, format, &job);
	return input_verdict(&settings->input, err);
}

static void free_settings(void *state)
{
	struct settings *settings = state;

	input_free(&settings->input);
	strings_free(&settings->plugin_files);
	strings_free(&settings->table_names);
	table_settings_free(&settings->tables);
	registry_free(&settings->registry);
}

const struct command export_command = {
	.name = "export",
	.summary = "write a trace, or a part of it, as a picture or for another tool",
	.usage = "[FILE] [-o OUT] [OPTION...]",
	.description =
		"OUT's suffix gives the format: .dat for trace-cmd and KernelShark, .ktr, .html\n"
		"for a report, .pftrace for Perfetto, .json for other timeline viewers, .svg for\n"
		"a flame graph, .folded for its stacks, .pprof for pprof, or .callgrind for\n"
		"KCachegrind. An existing OUT becomes OUT.old, or for KCachegrind, which would\n"
		"add the two up, old.OUT.\n"
		"\n"
		"With --format parquet, OUT is a folder that gets a file for each table of\n"
		"'ktr sql', and FILE may be several traces.",
	.examples =
		"ktr export -o app.html\tMake a report with tables, flame graphs and a timeline.\n"
		"ktr export trace.dat -o app.pftrace\tOpen trace-cmd's recording in Perfetto.\n"
		"ktr export --min 100us -o app.json\tMake a timeline without the shortest slices.\n"
		"ktr export && kernelshark trace.dat\tLook at trace.ktr in KernelShark.\n"
		"ktr export --weight wall -o app.svg\tDraw a flame graph of the time on and off the CPU.\n"
		"ktr export --from +2s --to +3s --comm nginx -o slow.dat\tCut out one second of one program.\n"
		"ktr export *.ktr --format parquet -o fleet/web1\tWrite a host's traces as tables, for DuckDB or Spark.\n"
		"ktr export old.dat -o old.ktr\tMake a trace.dat smaller and quicker to read.",
	.groups =
		(const struct flag_group[]){
			{"Input and output", input_flags, offsetof(struct settings, input)},
			{NULL, strict_flags, offsetof(struct settings, input)},
			{NULL, export_flags, 0},
			{"Select", select_flags, offsetof(struct settings, input)},
			{"Shape a picture", picture_flags, 0},
			{"Choose tables, for Parquet", parquet_flags, 0},
			{NULL, table_flags, AT(tables)},
			{0},
		},
	.settings_size = sizeof(struct settings),
	.run = run,
	.free_settings = free_settings,
};
