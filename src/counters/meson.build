sources += files(
  'choose.c',
  'cores.c',
  'counting.c',
  'events.c',
  'figures.c',
)
