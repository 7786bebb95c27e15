sources += files(
  'bpf_watch.c',
  'constants.c',
  'kallsyms_index.c',
  'kcore.c',
  'kernel_symbols.c',
  'mentions.c',
  'module_watch.c',
  'task_names.c',
)
