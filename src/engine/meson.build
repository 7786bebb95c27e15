sources += files(
  'describe.c',
  'listing.c',
)
