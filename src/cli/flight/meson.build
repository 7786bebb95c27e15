sources += files(
  'condition.c',
  'flight.c',
  'saver.c',
  'store.c',
  'summary.c',
)
