sources += files(
  'export.c',
  'html.c',
  'parquet.c',
  'stacks.c',
  'timelines.c',
)
