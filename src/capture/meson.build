sources += files(
  'plan.c',
)
subdir('probes')
subdir('sideband')
