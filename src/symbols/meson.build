sources += files(
  'history.c',
  'kallsyms.c',
  'symtab.c',
)
subdir('user')
subdir('unwind')
