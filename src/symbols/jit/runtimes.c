#include "symbols/jit/runtimes.h"

static const struct runtime {
	const char *name;
	const char *files[3]; /* as a line of /proc/PID/maps has them */
	const char *switches;
} runtimes[] = {
	{"Java",
	 {"/libjvm.so"},
	 "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"},
	{"Node.js", {"/node\n", "/nodejs\n", "/libnode.so"}, "--perf-basic-prof"},
	{"Deno", {"/deno\n"}, "--v8-flags=--perf-basic-prof"},
	{".NET", {"/libcoreclr.so"}, "DOTNET_PerfMapEnabled=1"},
	{"Mono", {"/mono-sgen\n", "/libmonosgen"}, "--jitmap"},
	{"Erlang", {"/beam.smp\n"}, "+JPperf true"},
	{"Ruby", {"/ruby\n", "/libruby"}, "--yjit-perf"},
	{"Julia", {"/libjulia"}, "ENABLE_JITPROFILING=1"},
	{"Wasmtime", {"/wasmtime\n"}, "--profile=perfmap"},
	{"PHP", {"/opcache.so"}, "-d opcache.jit_debug=0x10"},
	{"PostgreSQL", {"/llvmjit.so"}, "-c jit_profiling_support=on"},
};

const char *runtime_among(const char *maps)
{
	for (const struct runtime *at = runtimes; at < runtimes + COUNT_OF(runtimes); at++)
		for (size_t i = 0; i < COUNT_OF(at->files) && at->files[i]; i++)
			if (strstr(maps, at->files[i]))
				return at->name;
	return "";
}

void advise_on_jit_names(const struct jit_process *process, char separator, struct buffer *out)
{
	const struct runtime *at = runtimes;

	while (at < runtimes + COUNT_OF(runtimes) && strcmp(at->name, process->runtime) != 0)
		at++;
	if (at == runtimes + COUNT_OF(runtimes))
		buffer_printf(out, "Have its runtime write /tmp/perf-%u.map, or a jitdump file.",
			      process->own_pid);
	else if (!strcmp(at->name, "Java"))
		buffer_printf(
			out,
			"While it lives, run 'jcmd %u Compiler.perfmap', which reports then use.%c"
			"Or start Java with %s.",
			process->pid, separator, at->switches);
	else
		buffer_printf(out, "Start %s with %s.", at->name, at->switches);
}
