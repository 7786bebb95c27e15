sources += files(
  'condition.c',
  'flight.c',
  'saver.c',
  'summary.c',
)
