unchecked = ['-fno-sanitize=all', '-w']
foreach name, flag : {'stacked': '-fomit-frame-pointer', 'stacked-fp': '-fno-omit-frame-pointer'}
  executable(name, 'stacked.c', dependencies: libdl, override_options: plain,
    c_args: [unchecked, flag], link_args: unchecked)
endforeach
foreach name : ['first', 'second']
  shared_module(name, 'library.c', override_options: plain,
    c_args: [unchecked, '-DENTRY=' + name + '_nap'], link_args: unchecked)
endforeach
executable('without-perf', 'without_perf.c', override_options: plain, c_args: unchecked,
  link_args: unchecked)
executable('disturbed', 'disturbed.c', dependencies: threads, override_options: plain,
  c_args: unchecked, link_args: unchecked)
