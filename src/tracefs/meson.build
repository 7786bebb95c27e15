sources += files(
  'events.c',
  'functions.c',
  'journal.c',
  'mount.c',
  'ring.c',
  'tracedir.c',
  'undo.c',
)
