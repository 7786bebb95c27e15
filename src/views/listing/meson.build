sources += files(
  'lister.c',
  'listing.c',
  'row_cache.c',
  'subjects.c',
)
