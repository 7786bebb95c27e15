sources += files(
  'critical_path.c',
  'jit_advice.c',
  'labels.c',
  'stack_sums.c',
  'weigh_calls.c',
  'weigh_critical.c',
  'weigh_events.c',
  'weigh_memory.c',
  'weigh_wall.c',
  'weights.c',
)
