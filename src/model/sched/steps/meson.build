sources += files(
  'causes.c',
  'goal.c',
  'steps.c',
)
