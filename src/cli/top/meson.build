sources += files(
  'board.c',
  'draw.c',
  'top.c',
)
sources += ncurses.found() ? files('console.c', 'custody.c') : files('console_absent.c')
