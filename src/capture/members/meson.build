sources += files(
  'cgroups.c',
  'changes.c',
  'choice.c',
  'members.c',
  'pid_list.c',
)
