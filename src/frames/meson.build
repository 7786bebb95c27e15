sources += files(
  'frames.c',
  'names.c',
  'spaces.c',
)
sources += files(libdw.found() ? 'supply.c' : 'supply_absent.c')
