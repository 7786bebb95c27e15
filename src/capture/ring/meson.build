sources += files(
  'collector.c',
  'lane.c',
  'readers.c',
  'repeats.c',
  'syscall_buffers.c',
)
