if get_option('reader')
  sources += files('client.c', 'plugins.c', 'serve.c')
else
  sources += files('absent.c')
endif
