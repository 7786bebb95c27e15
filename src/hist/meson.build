sources += files(
  'dump.c',
  'keys.c',
  'pairing.c',
  'spans.c',
  'sql.c',
  'statement.c',
  'summing.c',
  'sums.c',
  'tables.c',
  'tasks.c',
  'triggers.c',
  'values.c',
)
