sources += files(
  'commands.c',
  'help.c',
  'options.c',
  'output_file.c',
  'terminal.c',
)
subdir('record')
