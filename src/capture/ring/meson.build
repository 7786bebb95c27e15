sources += files(
  'break_marks.c',
  'collector.c',
  'lane.c',
  'readers.c',
  'repeats.c',
  'syscall_buffers.c',
)
