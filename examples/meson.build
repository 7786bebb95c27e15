# Built so that they are compiled and linted with the rest; none is installed.
foreach name : ['naps', 'cpufreq']
  shared_module(name, name + '.c', name_prefix: '', include_directories: '../include',
                override_options: ['b_sanitize=none'])
endforeach
executable('shop', 'shop.c', dependencies: threads)
