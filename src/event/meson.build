sources += files(
  'catalog.c',
  'field.c',
  'format.c',
  'page.c',
  'record.c',
)
