#include "capture/probes/user_sites.h"

#include <sys/utsname.h>

#include "capture/probes/seccomp_check.h"
#include "capture/probes/site_codec.h"
#include "capture/probes/user_resolve.h"

/* Each takes the kernel time and memory, and a binary can claim any number. */
#define MOST_PLACES 50000

/* In the sandbox. The question is the options, and then the probe as it was typed. */
static int find_sites(struct elf_file *file, struct bytes question, struct buffer *answer,
		      struct error *err)
{
	CLEANUP(probe_spec_free) struct probe_spec spec = {0};
	CLEANUP(sites_free) struct sites sites = {0};
	unsigned type = elf_file_header(file)->e_type;
	struct resolve_options options;

	if (type != ET_EXEC && type != ET_DYN)
		return fail(err, "%s is not a linked program or library", elf_file_path(file));
	memcpy(&options, question.data, sizeof(options));
	if (probe_spec_parse(&spec, question.data + sizeof(options), true, err) ||
	    (spec.form == SPEC_USDT ? resolve_usdt : resolve_functions)(&sites, &spec, file,
									&options, err))
		return -1;
	sites_encode(&sites, answer);
	return 0;
}

/* With all that the sandbox cannot find out for itself. */
static void make_question(struct sites *sites, const struct probe_spec *spec, bool force,
			  struct buffer *question)
{
	struct utsname system;
	const struct call_abi *kernel = uname(&system) ? NULL : call_abi_of_kernel(system.machine);

	if (!sites->survives_seccomp && spec->form != SPEC_USDT)
		sites->survives_seccomp = uretprobes_survive_seccomp() ? ANSWER_YES : ANSWER_NO;

	struct resolve_options options = {force, sites->survives_seccomp == ANSWER_YES,
					  kernel ? kernel->word_size : 0};

	buffer_add(question, &options, sizeof(options));
	buffer_add_text(question, spec->text);
}

/* Takes `*found`, unless the sites have that file open already. NULL when out of memory. */
static struct guarded_elf *keep_open(struct sites *sites, struct guarded_elf **found)
{
	array_each (binary, &sites->binaries)
		if (guarded_elf_is_same(*binary, *found))
			return *binary;
	return array_add(&sites->binaries, *found) ? take(*found) : NULL;
}

static int check_place_count(const struct sites *sites, size_t first, const struct probe_spec *spec,
			     struct error *err)
{
	size_t count = 0;

	for (size_t i = first; i < sites->all.count; i++)
		count += 1 + sites->all.items[i].returns.count +
			 sites->all.items[i].tail_calls.count;
	if (count <= MOST_PLACES)
		return 0;
	return fail(err,
		    "'%s' needs probes on %s instructions, and so many slow the whole machine\n"
		    "Narrow it (see 'ktr list'), or add --force.",
		    spec->text, show_count(count).text);
}

int add_user_sites(struct sites *sites, const struct probe_spec *spec,
		   const struct binary_search *search, bool force, struct error *err)
{
	CLEANUP(elf_files_free) struct elf_files found = {0};
	CLEANUP(buffer_free) struct buffer question = {0}, answer = {0};
	size_t first = sites->all.count;

	if (find_binary(spec->object, search, &found, err))
		return -1;
	make_question(sites, spec, force, &question);
	array_each (each, &found) {
		struct guarded_elf *binary = keep_open(sites, each);

		if (!binary || question.failed)
			return fail_memory(err);
		if (guarded_elf_ask(binary, find_sites, buffer_bytes(&question), &answer, err) ||
		    sites_decode(sites, buffer_bytes(&answer), binary, err))
			return -1;
	}
	return force ? 0 : check_place_count(sites, first, spec, err);
}
