sources += files(
  'commands.c',
  'destination.c',
  'doctor.c',
  'flags.c',
  'list.c',
  'record.c',
  'recording.c',
  'reset.c',
  'start_stop.c',
)
