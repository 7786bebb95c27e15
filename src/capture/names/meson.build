sources += files(
  'bpf_watch.c',
  'kallsyms_index.c',
  'kernel_symbols.c',
  'mentions.c',
  'module_watch.c',
  'task_names.c',
)
