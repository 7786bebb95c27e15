sources += files(
  'events.c',
  'spans.c',
  'states.c',
  'switches.c',
  'tracks.c',
  'unknowns.c',
)
