sources += files(
  'convert.c',
  'destination.c',
  'implied.c',
  'live.c',
  'output_file.c',
  'output_folder.c',
  'patience.c',
  'recording.c',
  'relay.c',
  'rescue.c',
  'rotation.c',
  'settings.c',
  'snapshot_file.c',
  'terminal.c',
)
subdir('flight')
