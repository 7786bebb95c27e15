/* A byte that picks a command, then text, which may be compressed. */
#include "harness.h"

#include "file/readers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = {(const char *)data, size};
	uint8_t choice;

	if (take_choice(&input, &choice) && !is_dat(input) && !is_perf_data(input))
		run_on_trace(input, choice);
	return 0;
}
