units = ['frames', 'mappings']
if libdw.found()
  units += 'unwind_arm64'
  if host_machine.cpu_family() == 'x86_64'
    units += 'unwind_self'
  endif
endif
executable('print-stacks', 'print_stacks.c', dependencies: layer['stream'])
