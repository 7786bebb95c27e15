sources += files(
  'frames.c',
  'kernel_image.c',
  'kernel_text.c',
  'names.c',
  'spaces.c',
  'supply.c',
  'used_addresses.c',
)
