sources += files(
  'arena.c',
  'array.c',
  'buffer.c',
  'crew.c',
  'cursor.c',
  'error.c',
  'escape.c',
  'intern.c',
  'io.c',
  'map.c',
  'suggest.c',
  'units.c',
)
