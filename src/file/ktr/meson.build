sources += files(
  'block.c',
  'columns.c',
  'directory.c',
  'load.c',
  'pack.c',
  'reader.c',
  'renames.c',
  'scanner.c',
  'summary.c',
  'unpack.c',
  'writer.c',
)
