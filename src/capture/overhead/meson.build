sources += files(
  'costs.c',
  'probe_costs.c',
  'stack_costs.c',
  'stopwatch.c',
  'usage.c',
)
