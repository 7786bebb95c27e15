sources += files(
  'history.c',
  'history_changes.c',
  'past.c',
  'rivals.c',
  'sleepers.c',
  'task_states.c',
  'timeline.c',
  'timeline_output.c',
  'timeline_queries.c',
  'turns.c',
  'wakeups.c',
)
subdir('steps')
