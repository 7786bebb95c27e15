sources += files()
subdir('probes')
subdir('sideband')
