sources += files(
  'histogram.c',
  'table.c',
  'trace_info.c',
)
