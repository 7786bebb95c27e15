sources += files(
  'history.c',
  'kallsyms.c',
  'symtab.c',
)
subdir('unwind')
subdir('user')
