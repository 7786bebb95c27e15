sources += files(
  'history.c',
  'inlines.c',
  'kallsyms.c',
  'symtab.c',
)
subdir('jit')
subdir('parser')
subdir('unwind')
subdir('user')
