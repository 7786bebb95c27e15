sources += files(
  'causes.c',
  'survey.c',
  'tables.c',
  'why.c',
  'wording.c',
)
