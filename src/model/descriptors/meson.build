sources += files(
  'addresses.c',
  'call_kinds.c',
  'calls.c',
  'changes.c',
  'connections.c',
  'descriptors.c',
  'drops.c',
  'paths.c',
  'snapshots.c',
  'subjects.c',
  'tables.c',
  'tcp_events.c',
)
