sources += files(
  'btf.c',
  'call_filter.c',
  'counted_strings.c',
  'define.c',
  'fetch.c',
  'fields.c',
  'judge.c',
  'kernel_functions.c',
  'kernel_sites.c',
  'misses.c',
  'operands.c',
  'probes.c',
  'rules.c',
  'sieve.c',
  'site.c',
  'spec.c',
)
if libdw.found()
  sources += files(
    'needed_places.c',
    'needed_uprobes.c',
    'program_files.c',
    'seccomp_check.c',
    'site_codec.c',
    'user_exits.c',
    'user_functions.c',
    'user_list.c',
    'user_match.c',
    'user_sites.c',
    'user_usdt.c',
  )
else
  sources += files('needed_uprobes_absent.c', 'user_absent.c')
endif
