sources += files(
  'excerpt.c',
  'lookout.c',
  'reel.c',
  'window.c',
)
