sources += files(
  'branches.c',
  'causes.c',
  'recording.c',
  'rivals.c',
  'sentence.c',
  'survey.c',
  'tables.c',
  'why.c',
  'wording.c',
  'words.c',
)
