sources += files(
  'chrome.c',
  'export.c',
  'html.c',
  'stacks.c',
)
