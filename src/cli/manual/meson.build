if get_option('man').disabled()
  subdir_done()
endif

if not meson.is_cross_build()
  writer = executable('write-manual', 'write_manual.c', dependencies: layer['cli'])
elif add_languages('c', native: true, required: get_option('man'))
  # The writer reads the tables of commands and analyses, and runs nothing that they point to. So the
  # build machine compiles these alone, links none of the libraries, and may use the target's headers.
  headers = meson.get_external_property('sys_root', '/') / 'usr/include'
  writer = executable('write-manual', 'write_manual.c', layer_sources['cli'], plugin_sources,
                      '../../engine/registry.c', native: true, include_directories: include,
                      c_args: [plugin_args, '-D_GNU_SOURCE', '-w', '-idirafter', headers],
                      override_options: ['optimization=0', 'debug=false', 'b_sanitize=none', 'b_lto=false'],
                      link_args: ['-static', '-Wl,--unresolved-symbols=ignore-all'])
else
  subdir_done()
endif

custom_target('man', output: 'man1', command: [writer, '@OUTPUT@'], install: true,
              install_dir: get_option('mandir'))
