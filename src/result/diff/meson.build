sources += files(
  'match.c',
  'noise.c',
  'rows.c',
  'show.c',
  'trees.c',
)
