sources += files(
  'board.c',
  'draw.c',
  'top.c',
)
