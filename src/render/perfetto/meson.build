sources += files(
  'packets.c',
  'perfetto.c',
  'samples.c',
  'sched.c',
  'slices.c',
  'threads.c',
)
