sources += files(
  'census.c',
  'meta.c',
  'meta_codec.c',
  'meta_object.c',
  'source.c',
)
subdir('dat')
subdir('text')
