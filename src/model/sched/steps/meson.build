sources += files(
  'causes.c',
  'goal.c',
  'resources.c',
  'steps.c',
)
