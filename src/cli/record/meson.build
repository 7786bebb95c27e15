sources += files(
  'commands.c',
  'doctor.c',
  'flags.c',
  'list.c',
  'record.c',
  'reset.c',
  'start_stop.c',
)
