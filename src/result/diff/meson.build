sources += files(
  'copy.c',
  'match.c',
  'noise.c',
  'rows.c',
  'show.c',
  'trees.c',
)
