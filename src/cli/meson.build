sources += files(
  'commands.c',
  'convert.c',
  'export.c',
  'help.c',
  'info.c',
  'input.c',
  'options.c',
  'output_file.c',
  'report.c',
  'screen.c',
  'terminal.c',
  'views.c',
)
subdir('record')
