sources += files(
  'descriptors.c',
  'events.c',
  'snapshot.c',
  'tcp_sockets.c',
)
