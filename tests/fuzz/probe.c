/* A probe as it is typed, for a program and for the kernel. */
#include "harness.h"

#include "capture/probes/spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = strndup((const char *)data, size);

	for (int is_user = 0; is_user < 2; is_user++) {
		CLEANUP(probe_spec_free) struct probe_spec spec = {0};
		struct error err;

		if (!probe_spec_parse(&spec, text, is_user, &err) &&
		    (!spec.object || spec.argument_count > MOST_ARGUMENTS))
			abort();
	}
	return 0;
}
