sources += files(
  'causes.c',
  'dataset.c',
  'events.c',
  'modelled.c',
  'notes.c',
  'scan.c',
  'schema.c',
  'traces.c',
  'views.c',
)
