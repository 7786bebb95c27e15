sources += files(
  'events.c',
  'spans.c',
  'states.c',
  'tracks.c',
)
