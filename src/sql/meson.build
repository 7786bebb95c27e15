if sqlite.found()
  sources += files(
    'copy.c',
    'database.c',
    'percentile.c',
    'virtual_table.c',
  )
else
  sources += files('database_absent.c')
endif
