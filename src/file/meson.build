sources += files(
  'census.c',
  'meta.c',
  'meta_codec.c',
  'source.c',
)
subdir('dat')
subdir('text')
