executable('profiled', 'profiled.c', 'twin.c', override_options: plain,
  c_args: unchecked, link_args: unchecked)
executable('steps', 'steps.c', override_options: plain, c_args: unchecked, link_args: unchecked)
