sources += files(
  'allocations.c',
  'allocators.c',
  'calls.c',
  'faults.c',
  'mappings.c',
  'ranges.c',
  'resident.c',
  'spaces.c',
)
