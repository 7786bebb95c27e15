sources += files(
  'calls.c',
  'graph.c',
  'probes.c',
)
