sources += files(
  'events.c',
  'functions.c',
  'journal.c',
  'modules.c',
  'mount.c',
  'orphans.c',
  'ring.c',
  'switches.c',
  'top_level.c',
  'tracedir.c',
  'undo.c',
)
