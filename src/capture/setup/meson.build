sources += files(
  'buffer_size.c',
  'dry_run.c',
  'elsewhere.c',
  'enable.c',
  'event_set.c',
  'instance.c',
  'notes.c',
  'setup.c',
  'syscall_triggers.c',
  'targets.c',
  'tracer.c',
  'tracer_check.c',
)
