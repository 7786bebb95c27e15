sources += files(
  'code.c',
  'descriptors.c',
  'events.c',
  'memory.c',
  'profile.c',
  'run.c',
  'stats.c',
  'tables.c',
  'tally.c',
  'worst.c',
)
