sources += files(
  'callgrind.c',
  'chrome.c',
  'deflate.c',
  'fitting.c',
  'flame.c',
  'flame_paint.c',
  'folded.c',
  'graph.c',
  'html.c',
  'html_profiles.c',
  'html_timeline.c',
  'info.c',
  'json.c',
  'listing.c',
  'nesting.c',
  'outlet.c',
  'pprof.c',
  'protobuf.c',
  'results.c',
  'rows.c',
  'table_data.c',
  'table_nested.c',
  'table_text.c',
)
subdir('parquet')
subdir('perfetto')

# Scripts and styles become C strings. Each entry is the string's name, and the files that it joins.
embedded = {
  'flame_script': ['flame/search.js', 'flame/flame.js'],
  'flame_style': ['flame/flame.css'],
  'html_script': ['flame/search.js', 'html/data.js', 'html/address.js', 'html/dom.js',
    'html/tables.js', 'html/histograms.js', 'html/flame.js', 'html/narrowing.js', 'html/profile.js',
    'html/lanes.js', 'html/groups.js', 'html/selection.js', 'html/details.js', 'html/timeline.js',
    'html/steering.js', 'html/analyses.js', 'html/why.js', 'html/summary.js', 'html/main.js'],
  'html_style': ['html/report.css'],
}
foreach symbol, parts : embedded
  sources += custom_target(symbol, input: parts, output: symbol + '.c', capture: true,
    command: [find_program('../../scripts/embed'), symbol, '@INPUT@'])
endforeach
