sources += files(
  'graph.c',
  'info.c',
  'json.c',
  'listing.c',
  'outlet.c',
  'results.c',
  'table_data.c',
  'table_text.c',
)
