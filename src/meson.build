# Data moves one way through the layers. Each may include only itself, the layers that it names
# here, and theirs; scripts/check-layers fails the build otherwise.
layers = [
  ['base', [], [threads, xxhash, libm, seccomp]],
  ['event', ['base'], []],
  ['symbols', ['base'], [libdw, libiberty, zydis, libdl]],
  ['file', ['event', 'symbols'], [zstd, zlib]],
  ['tracefs', ['event', 'symbols'], [libtracefs]],
  ['filter', ['file'], []],
  ['capture', ['tracefs', 'filter'], []],
  ['counters', ['capture'], []],
  ['frames', ['file'], []],
  ['print', ['frames'], [libtraceevent, libdl]],
  ['stream', ['print', 'filter'], []],
  ['model', ['stream'], [syscall_names]],
  ['result', ['base'], []],
  ['profile', ['model'], []],
  ['engine', ['profile', 'result'], [libdl]],
  ['views', ['engine'], []],
  ['dataset', ['views'], []],
  ['sql', ['dataset'], [sqlite]],
  ['render', ['result'], [zlib, zstd]],
  ['session', ['capture', 'views', 'render'], []],
  ['hist', ['capture', 'model', 'result'], []],
  ['cli', ['session', 'counters', 'sql', 'hist'], [ncurses]],
]

check_layers = find_program('../scripts/check-layers')
include = include_directories('.', '..', '../include')
layer = {}
layer_sources = {}
visible = {}

foreach entry : layers
  name = entry[0]
  needs = entry[2]
  allowed = [name]
  foreach lower : entry[1]
    needs += layer[lower]
    allowed += visible[lower]
  endforeach

  sources = []
  subdir(name)
  checked = custom_target(name + '-layer', input: sources, output: name + '-layer.h',
    command: [check_layers, meson.current_source_dir() / name, allowed], capture: true)
  headers = []
  foreach need : needs
    headers += need.partial_dependency(compile_args: true, includes: true)
  endforeach
  archive = static_library(name, sources, checked, include_directories: include,
    dependencies: headers)
  # Nothing in ktr refers to the built-in plugins, or to every function that a loaded one may call.
  layer += {name: declare_dependency(include_directories: include, dependencies: needs,
    link_with: name == 'engine' ? [] : archive,
    link_whole: name == 'engine' ? [archive, plugins] : [])}
  layer_sources += {name: sources}
  visible += {name: allowed}
endforeach
