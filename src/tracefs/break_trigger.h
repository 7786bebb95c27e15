/* The trigger on cyclictest's mark of capture/setup/breaktrace.h, for whoever must remove it. */
#pragma once

#define BREAK_MARK "hit latency threshold"
/* The name of its synthetic event is the journal's, and this. */
#define BREAK_SUFFIX "_break"

/*
 * For the `trigger` file of marks; without its '!' it adds the trigger. The kernel cannot pass a
 * mark's text on, only its `ip`, and the variable's name must be unique.
 */
#define BREAK_TRIGGER_REMOVAL(event)                                                              \
	TEXT("!hist:keys=common_pid:%s=ip:size=128:onchange($%s).trace(%s,$%s) if buf ~ \"%s*\"", \
	     event, event, event, event, BREAK_MARK)
