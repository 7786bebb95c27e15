sources += files(
  'machine.c',
  'mappings.c',
  'rule.c',
  'rule_codec.c',
  'unwind.c',
)
if libdw.found()
  sources += files('cfi.c', 'image.c', 'inferred.c', 'stack_effect.c')
endif
