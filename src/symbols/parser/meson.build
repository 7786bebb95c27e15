sources += files(
  'binary_file.c',
  'debuginfod.c',
  'parser.c',
)
if libdw.found()
  sources += files('answers.c', 'serve.c')
endif
