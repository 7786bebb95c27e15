sources += files(
  'commands.c',
  'destination.c',
  'doctor.c',
  'flags.c',
  'implied.c',
  'list.c',
  'record.c',
  'recording.c',
  'relay.c',
  'reset.c',
  'settings.c',
  'start_stop.c',
)
