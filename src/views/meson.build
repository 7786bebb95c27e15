sources += files(
  'call_text.c',
  'code_profile.c',
  'costs.c',
  'describe.c',
  'graph.c',
)
subdir('listing')
subdir('tracks')
subdir('whatif')
subdir('why')
