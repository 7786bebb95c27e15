executable('profiled', 'profiled.c', 'twin.c', override_options: plain,
  c_args: unchecked, link_args: unchecked)
# Padded, since a sample in a probe on a function's last byte is seen at the byte after it.
executable('steps', 'steps.c', override_options: plain,
  c_args: [unchecked, '-falign-functions=64'], link_args: unchecked)
