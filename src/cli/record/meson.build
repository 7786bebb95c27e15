sources += files(
  'commands.c',
  'doctor.c',
  'flags.c',
  'list.c',
  'record.c',
  'reset.c',
  'show_pause.c',
  'stack.c',
  'start_stop.c',
)
