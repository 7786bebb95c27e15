sources += files(
  'graph.c',
  'info.c',
  'json.c',
  'listing.c',
  'outlet.c',
  'results.c',
  'table_data.c',
  'table_nested.c',
  'table_text.c',
)
