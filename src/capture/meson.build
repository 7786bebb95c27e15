sources += files(
  'capture.c',
  'host.c',
  'placement.c',
  'placing.c',
  'plan.c',
  'saved.c',
  'tasks.c',
  'uevents.c',
)
subdir('command')
subdir('names')
subdir('pauses')
subdir('perf')
subdir('probes')
subdir('ring')
subdir('setup')
subdir('snapshot')
