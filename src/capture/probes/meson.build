sources += files(
  'btf.c',
  'define.c',
  'fields.c',
  'kernel_functions.c',
  'kernel_sites.c',
  'misses.c',
  'probes.c',
  'site.c',
  'spec.c',
)
if libdw.found()
  sources += files(
    'seccomp_check.c',
    'user_exits.c',
    'user_list.c',
    'user_match.c',
    'user_sites.c',
  )
else
  sources += files('user_absent.c')
endif
