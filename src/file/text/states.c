#include "file/text/states.h"

#include "file/text/scan.h"
#include "file/text/values.h"

enum {
	STATE_DISK = 0x02,
	STATE_DEAD = 0x10,
	STATE_PARKED = 0x40,
	STATE_IDLE = 0x80,
	SHARED_BITS = 0x3f, /* the same in the raw state */
	RAW_DEAD = 0x40,
	RAW_PARKED = 0x200,
	RAW_NO_LOAD = 0x400,
};

static uint64_t from_raw_bits(uint64_t raw)
{
	if (raw == (STATE_DISK | RAW_NO_LOAD))
		return STATE_IDLE;
	if (raw & SHARED_BITS)
		return raw & SHARED_BITS;
	if (raw & RAW_DEAD)
		return STATE_DEAD;
	if (raw == RAW_PARKED)
		return STATE_PARKED;
	/* The bit that means "preempted" moved up as states were added. */
	return raw >= RAW_NO_LOAD ? STATE_PREEMPTED : 0;
}

static bool from_letters(const struct state_dialect *dialect, struct bytes text, uint64_t *state)
{
	const char *letters = dialect->has_stale_letters ? "SDTtZXxW+" : "SDTtXZPI+";

	*state = 0;
	for (size_t i = 0; i < text.size; i++) {
		char letter = text.data[i];

		if (is_one_of(letter, letters))
			*state |= 1U << (strchr(letters, letter) - letters);
		else if (letter == 'x')
			*state |= STATE_DEAD;
		else if (letter == 'N')
			*state = STATE_IDLE;
		else if (!is_one_of(letter, "R|KWPIn"))
			return false;
	}
	return true;
}

bool state_parse(struct state_dialect *dialect, struct bytes text, uint64_t *state)
{
	if (!scan_integer(&text, state)) {
		/* No task is switched out while waking, so a lone W is an idle thread. */
		dialect->has_stale_letters |= bytes_equal(text, "W");
		return from_letters(dialect, text, state);
	}
	dialect->has_raw_bits |= *state > STATE_PREEMPTED || (*state & (*state - 1));
	if (dialect->has_raw_bits)
		*state = from_raw_bits(*state);
	return !text.size;
}
