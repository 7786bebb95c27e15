sources += files(
  'info.c',
  'json.c',
  'listing.c',
  'outlet.c',
)
