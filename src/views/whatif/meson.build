sources += files(
  'candidates.c',
  'cast.c',
  'forecast.c',
  'replay.c',
  'scenario.c',
  'whatif.c',
)
