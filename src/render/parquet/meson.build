sources += files(
  'chunk.c',
  'encodings.c',
  'parquet.c',
  'thrift.c',
)
