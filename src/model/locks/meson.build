sources += files(
  'futexes.c',
  'hold_log.c',
  'locks.c',
  'names.c',
  'table.c',
)
