sources += files(
  'catalog.c',
  'context.c',
  'field.c',
  'format.c',
  'naming.c',
  'page.c',
  'record.c',
)
