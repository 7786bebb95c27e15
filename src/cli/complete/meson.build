sources += files(
  'complete.c',
  'names.c',
  'probes.c',
  'values.c',
)
