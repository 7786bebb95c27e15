sources += files(
  'trace_info.c',
)
