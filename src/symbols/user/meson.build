sources += files(
  'demangle.c',
  'root_path.c',
)
if libdw.found()
  sources += files(
    'debug_file.c',
    'dwarf_index.c',
    'elf_file.c',
    'elf_symbols.c',
  )
else
  sources += files('elf_absent.c')
endif
