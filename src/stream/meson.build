sources += files(
  'convert.c',
  'cut.c',
  'merge.c',
  'pause_holes.c',
  'select.c',
  'stream.c',
  'tasks.c',
)
