sources += files(
  'commands.c',
  'convert.c',
  'export.c',
  'help.c',
  'info.c',
  'input.c',
  'live.c',
  'options.c',
  'output_file.c',
  'probe.c',
  'report.c',
  'screen.c',
  'stream.c',
  'terminal.c',
  'views.c',
)
subdir('record')
