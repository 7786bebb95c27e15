sources += files(
  'claims.c',
  'reading.c',
  'stacks.c',
)
