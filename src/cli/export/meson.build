sources += files(
  'export.c',
  'html.c',
  'stacks.c',
  'timelines.c',
)
