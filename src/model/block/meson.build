sources += files(
  'block.c',
  'extents.c',
  'origins.c',
)
