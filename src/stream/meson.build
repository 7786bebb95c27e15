subdir('filter')
subdir('print')
subdir('frames')
sources += files(
  'convert.c',
  'merge.c',
  'select.c',
  'stream.c',
  'tasks.c',
)
