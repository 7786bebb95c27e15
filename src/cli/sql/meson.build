sources += files(
  'answers.c',
  'prompt.c',
  'sql.c',
)
