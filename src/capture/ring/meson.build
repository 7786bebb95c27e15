sources += files(
  'collector.c',
  'lane.c',
  'readers.c',
  'syscall_buffers.c',
)
