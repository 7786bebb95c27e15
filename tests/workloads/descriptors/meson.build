foreach name : ['files', 'sockets']
  executable(name, name + '.c', dependencies: threads, override_options: plain,
    c_args: '-fno-sanitize=all', link_args: '-fno-sanitize=all')
endforeach
