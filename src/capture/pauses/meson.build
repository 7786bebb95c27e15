sources += files(
  'gates.c',
  'mirror_reader.c',
  'mirrors.c',
  'switch_notes.c',
  'watch.c',
)
