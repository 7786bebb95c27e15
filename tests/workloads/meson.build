# Traced as ordinary programs, so they stay free of sanitizers whatever the build.
plain = ['b_sanitize=none', 'optimization=1', 'debug=true', 'werror=false', 'warning_level=0']
executable('known', 'known.c', dependencies: threads, override_options: plain,
  c_args: ['-fno-omit-frame-pointer', '-fno-sanitize=all', '-w'],
  link_args: '-fno-sanitize=all')
foreach name : ['inversion', 'planted', 'planted_memory', 'planted_sockets']
  executable(name, name + '.c', dependencies: threads, override_options: plain,
    c_args: '-fno-sanitize=all', link_args: '-fno-sanitize=all')
endforeach
subdir('record')
subdir('probes')
subdir('stacks')
subdir('profile')
subdir('descriptors')
