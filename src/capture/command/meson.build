sources += files(
  'exit_watch.c',
  'signals.c',
  'workload.c',
)
