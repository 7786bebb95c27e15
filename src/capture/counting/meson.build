sources += files(
  'choose.c',
  'counting.c',
  'figures.c',
)
