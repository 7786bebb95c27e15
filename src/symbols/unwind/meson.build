sources += files(
  'image.c',
  'machine.c',
  'mappings.c',
  'rule.c',
  'unwind.c',
)
if libdw.found()
  sources += files('cfi.c')
endif
