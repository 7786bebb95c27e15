sources += files(
  'history.c',
  'inlines.c',
  'kallsyms.c',
  'perf_cache.c',
  'running_kernel.c',
  'symtab.c',
)
subdir('jit')
subdir('parser')
subdir('unwind')
subdir('user')
