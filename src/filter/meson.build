sources += files(
  'filter.c',
  'syntax.c',
  'test.c',
)
