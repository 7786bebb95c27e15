sources += files(
  'descriptors.c',
  'events.c',
  'lock_owners.c',
  'memory.c',
  'power.c',
  'snapshot.c',
  'tcp_sockets.c',
)
