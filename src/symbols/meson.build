sources += files(
  'kallsyms.c',
  'symtab.c',
)
subdir('user')
subdir('unwind')
