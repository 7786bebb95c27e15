# Data moves one way through the layers. Each may include only itself, the layers that it names
# here, and theirs; scripts/check-layers fails the build otherwise.
layers = [
  ['base', [], [threads, xxhash, libm]],
  ['event', ['base'], []],
  ['symbols', ['base'], [libdw, libiberty, zydis]],
  ['file', ['event', 'symbols'], [zstd, zlib]],
  ['tracefs', ['event', 'symbols'], [libtracefs]],
  ['capture', ['tracefs', 'file'], []],
  ['stream', ['file'], []],
  ['model', ['stream'], []],
  ['result', ['base'], []],
  ['engine', ['model', 'result'], [libdl]],
  ['render', ['result'], []],
  ['cli', ['capture', 'engine', 'render'], []],
]

check_layers = find_program('../scripts/check-layers')
include = include_directories('.', '..', '../include')
layer = {}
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
  archive = static_library(name, sources, checked, include_directories: include,
    dependencies: needs)
  layer += {name: declare_dependency(link_with: archive, include_directories: include,
    dependencies: needs)}
  visible += {name: allowed}
endforeach
