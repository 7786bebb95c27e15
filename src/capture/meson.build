sources += files(
  'kernel_symbols.c',
  'plan.c',
)
subdir('probes')
subdir('sideband')
