sources += files(
  'histogram.c',
  'stack_tree.c',
  'table.c',
  'trace_info.c',
)
