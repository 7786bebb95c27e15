sources += files(
  'causes.c',
  'dataset.c',
  'doubts.c',
  'events.c',
  'model_passes.c',
  'model_rows.c',
  'notes.c',
  'scan.c',
  'schema.c',
  'traces.c',
  'views.c',
)
