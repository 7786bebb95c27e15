sources += files(
  'mappings.c',
)
