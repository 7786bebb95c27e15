sources += files(
  'commands.c',
  'help.c',
  'options.c',
  'terminal.c',
)
subdir('record')
