sources += files(
  'gates.c',
  'mirror_reader.c',
  'mirrors.c',
  'watch.c',
)
