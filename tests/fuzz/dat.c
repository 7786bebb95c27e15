/* A byte that picks a command, then a trace.dat. */
#include "harness.h"

#include "file/readers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = {(const char *)data, size};
	uint8_t choice;

	if (take_choice(&input, &choice) && is_dat(input))
		run_on_trace(input, choice);
	return 0;
}
