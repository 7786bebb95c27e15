sources += files(
  'deadlocks.c',
  'futexes.c',
  'hold_log.c',
  'locks.c',
  'names.c',
  'releases.c',
  'runtimes.c',
  'table.c',
)
