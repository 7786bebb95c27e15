# In the order of their flags in help. They see include/ktr/ and nothing else of ktr.
plugin_sources = files(
  'functions.c',
  'hist.c',
  'hist_values.c',
  'sched.c',
  'offcpu.c',
  'locks.c',
  'lock_deadlocks.c',
  'lock_holders.c',
  'syscalls.c',
  'files.c',
  'net.c',
  'io.c',
  'irq.c',
  'profile.c',
  'tree.c',
  'callers.c',
  'lines.c',
  'annotate.c',
)
plugins = static_library('plugins', plugin_sources, include_directories: '../include',
                         c_args: '-DKTR_BUILT_IN')
