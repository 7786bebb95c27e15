/* The span `timer`. */
#pragma once

/* The names of a `timer`, by its task's policy. A deadline task is a real-time one. */
#define REAL_TIME_TIMER "real-time"
#define ORDINARY_TIMER "ordinary"
