sources += files(
  'block_ring.c',
  'condition.c',
  'excerpt.c',
  'saver.c',
  'store.c',
  'window.c',
)
