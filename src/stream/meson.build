subdir('filter')
subdir('print')
subdir('frames')
sources += files(
  'convert.c',
  'merge.c',
  'part.c',
  'pause_holes.c',
  'select.c',
  'stream.c',
  'tasks.c',
)
