sources += files(
  'catalog.c',
  'field.c',
  'format.c',
  'naming.c',
  'page.c',
  'record.c',
)
