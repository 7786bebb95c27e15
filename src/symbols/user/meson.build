sources += files(
  'call_abi.c',
  'demangle.c',
  'guarded_elf.c',
  'instruction.c',
  'objdump.c',
  'root_path.c',
)
if libdw.found()
  sources += files(
    'code.c',
    'debug_file.c',
    'dwarf_index.c',
    'dwarf_type.c',
    'elf_file.c',
    'elf_symbols.c',
    'find_binary.c',
    'function_body.c',
    'imports.c',
    'inlined.c',
    'plt.c',
    'return_address.c',
    'signature.c',
    'source_lines.c',
    'unsized.c',
    'unwind_entries.c',
    'usdt.c',
    'usdt_operand.c',
  )
else
  sources += files('elf_absent.c')
endif
