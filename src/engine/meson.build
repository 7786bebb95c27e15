sources += files(
  'analysis.c',
  'binaries.c',
  'group_keys.c',
  'groups.c',
  'needs.c',
  'periods.c',
  'producers.c',
  'registry.c',
)
subdir('api')
