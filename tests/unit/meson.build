# One program for each `name`.c that a folder lists in `units`. Each defines `cases`.
harness = static_library('harness', 'harness.c', dependencies: [cunit, layer['base']])

programs = []
foreach folder : ['capture', 'core', 'dat', 'file', 'flight', 'model', 'print', 'stacks', 'symbols']
  subdir(folder)
  foreach name : units
    program = executable(folder + '-' + name, folder / name + '.c', link_with: harness,
      c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
      dependencies: [cunit, libtraceevent, layer['cli']])
    test(folder + '-' + name, program, timeout: 120)
    programs += program
  endforeach
endforeach
alias_target('units', programs)
