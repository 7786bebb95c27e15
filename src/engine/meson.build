sources += files(
  'analysis.c',
  'api_events.c',
  'api_run.c',
  'api_tables.c',
  'api_tally.c',
  'api_worst.c',
  'call_text.c',
  'describe.c',
  'graph.c',
  'listing.c',
  'needs.c',
  'registry.c',
)
