sources += files(
  'condition.c',
  'flight.c',
  'summary.c',
)
