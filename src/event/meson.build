sources += files(
  'catalog.c',
  'context.c',
  'enumerators.c',
  'field.c',
  'format.c',
  'naming.c',
  'page.c',
  'record.c',
  'token.c',
)
