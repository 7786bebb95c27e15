sources += files(
  'asides.c',
  'browse.c',
  'browser.c',
  'child.c',
  'draw.c',
  'feed.c',
  'leads.c',
  'page.c',
  'subject.c',
  'summary.c',
)
