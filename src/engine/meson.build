sources += files(
  'analysis.c',
  'binaries.c',
  'groups.c',
  'needs.c',
  'periods.c',
  'producers.c',
  'registry.c',
)
subdir('api')
