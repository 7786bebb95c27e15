executable('waiter', 'waiter.c', dependencies: threads, override_options: plain,
  c_args: '-fno-sanitize=all', link_args: '-fno-sanitize=all')
executable('stalls', 'stalls.c', override_options: plain, c_args: '-fno-sanitize=all',
  link_args: '-fno-sanitize=all')
executable('churn', 'churn.c', dependencies: threads, override_options: plain,
  c_args: '-fno-sanitize=all', link_args: '-fno-sanitize=all')
foreach name : ['joiner', 'timed']
  executable(name, name + '.c', dependencies: threads, override_options: plain,
    c_args: '-fno-sanitize=all', link_args: '-fno-sanitize=all')
endforeach
