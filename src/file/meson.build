sources += files(
  'census.c',
  'last_boot.c',
  'last_boot_sink.c',
  'meta.c',
  'meta_codec.c',
  'meta_object.c',
  'meta_process.c',
  'open.c',
  'pause.c',
  'source.c',
  'unwrap.c',
)
subdir('dat')
subdir('ktr')
subdir('text')
