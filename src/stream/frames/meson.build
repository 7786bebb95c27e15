sources += files(
  'frames.c',
  'names.c',
  'spaces.c',
)
