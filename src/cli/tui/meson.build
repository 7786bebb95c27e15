sources += files(
  'canvas.c',
  'details.c',
  'grid.c',
  'outline.c',
  'prompt.c',
  'textbox.c',
)
sources += ncurses.found() ? files('console.c', 'custody.c') : files('console_absent.c')
