sources += files(
  'jit_process.c',
  'jitdump.c',
  'perf_map.c',
  'runtimes.c',
)
