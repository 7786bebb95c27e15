# libFuzzer programs, which scripts/fuzz builds and runs.
harness = static_library('fuzz-harness', 'harness.c', dependencies: layer['cli'])

foreach name : ['ktr', 'dat', 'perf', 'text', 'format', 'filter', 'probe']
  executable('fuzz-' + name, name + '.c', link_with: harness, link_args: '-fsanitize=fuzzer',
    c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
    dependencies: layer['cli'])
endforeach
