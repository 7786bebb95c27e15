sources += files(
  'histogram.c',
  'overview.c',
  'pack.c',
  'relations.c',
  'stack_tree.c',
  'table.c',
  'trace_info.c',
)
subdir('diff')
