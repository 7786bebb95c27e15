sources += files(
  'block.c',
  'columns.c',
  'directory.c',
  'pack.c',
  'reader.c',
  'scanner.c',
  'summary.c',
  'unpack.c',
  'writer.c',
)
