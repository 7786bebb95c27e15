/*
 * Nothing in a buffer shows that a traceoff or traceon trigger has fired. So an instance with such
 * triggers gets a mirror: an instance that stays on, and records the triggers' events with their
 * conditions as filters. An event can have only one of the two. This file sets mirrors up.
 */
#pragma once

#include "capture/setup/instance.h"

/* For each of the two instances that hold events. */
#define MAX_MIRRORS 2
/* What a mirror's name has after that of its original. */
#define MIRROR_SUFFIX "_triggers"

/* Lines of "BUFFER TURNS_ON EVENT_ID COUNT", where a count of 0 is no limit. */
#define META_PAUSE_TRIGGERS "pause_triggers"

struct mirror {
	struct instance instance;
	const struct instance *original;
};

struct setup;

/* Makes those that the plan's triggers need. */
int mirrors_create(struct setup *setup, struct error *err);
/* Gives them their originals' clock, CPUs and tasks. */
int mirrors_configure(struct setup *setup, struct error *err);
/* Turns the events of one kind of trigger on. */
int mirrors_enable(struct setup *setup, bool turns_on, struct error *err);
