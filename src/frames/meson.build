sources += files(
  'frames.c',
  'kernel_text.c',
  'names.c',
  'spaces.c',
)
sources += files(libdw.found() ? 'supply.c' : 'supply_absent.c')
