project('ktr', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  cc.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla',
    '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wno-format-truncation'),
  language: 'c')
# Without this, GCC inlines no public function of a layer.
add_project_arguments(cc.get_supported_arguments('-fno-semantic-interposition'), language: 'c')
# GCC clears and copies small structs with `rep`, whose start costs more than a whole event's work.
add_project_arguments(cc.get_supported_arguments(
    '-mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign',
    '-mmemcpy-strategy=vector_loop:512:noalign,libcall:-1:noalign'),
  language: 'c')

# Only the bounds of their section refer to the built-in plugins, which lld would collect.
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,nostart-stop-gc'), language: 'c')

threads = dependency('threads')
zstd = dependency('libzstd')
xxhash = dependency('libxxhash')
libtracefs = dependency('libtracefs', include_type: 'system')
libtraceevent = dependency('libtraceevent', include_type: 'system')
libm = cc.find_library('m')
libdl = cc.find_library('dl', required: false)
zlib = dependency('zlib', required: get_option('zlib'))
libdw = dependency('libdw', required: get_option('elf'))
# It is loaded when it is needed, so only its header is used here.
has_debuginfod = (libdw.found() and get_option('reader')
  and cc.has_header('elfutils/debuginfod.h', required: get_option('debuginfod')))
libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h',
  required: get_option('demangle'))
zydis = cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h', required: get_option('decoder'))
syscall_names = dependency('libseccomp', required: get_option('syscall_names'))
seccomp = dependency('libseccomp', required: get_option('seccomp'))
ncurses = dependency('ncursesw', required: get_option('ncurses'), include_type: 'system')
sqlite = dependency('sqlite3', version: '>=3.38', required: get_option('sql'))
cc.has_header('uthash.h', required: true)

doc_dir = get_option('datadir') / 'doc/ktr'
config = configuration_data()
config.set_quoted('KTR_VERSION', meson.project_version())
config.set_quoted('KTR_PLUGIN_DIR', get_option('prefix') / get_option('libdir') / 'ktr/plugins')
config.set_quoted('KTR_DOC_DIR', get_option('prefix') / doc_dir)
config.set10('HAVE_READER', get_option('reader'))
config.set10('HAVE_ZLIB', zlib.found())
config.set10('HAVE_ELF', libdw.found())
config.set10('HAVE_DEBUGINFOD', has_debuginfod)
config.set10('HAVE_DEMANGLE', libiberty.found())
config.set10('HAVE_DECODER', zydis.found())
config.set10('HAVE_SYSCALL_NAMES', syscall_names.found())
config.set10('HAVE_SECCOMP', seccomp.found())
config.set10('HAVE_NCURSES', ncurses.found())
config.set10('HAVE_SQL', sqlite.found())
configure_file(output: 'config.h', configuration: config)

subdir('plugins')
subdir('src')

ktr = executable('ktr', 'src/cli/main.c', dependencies: layer['cli'], install: true,
  link_args: '-Wl,--dynamic-list=' + meson.current_source_dir() / 'src/engine/exported.list',
  link_depends: 'src/engine/exported.list')

subdir('src/cli/manual')
subdir('completions')
install_subdir('docs', install_dir: doc_dir, strip_directory: true)
install_subdir('include/ktr', install_dir: get_option('includedir'))
import('pkgconfig').generate(name: 'ktr', description: 'The plugin interface of the ktr tracer',
  version: meson.project_version(), variables: 'plugindir=${prefix}' / get_option('libdir') / 'ktr/plugins')

cunit = dependency('cunit', required: get_option('tests'))
if cunit.found()
  subdir('examples')
  subdir('tests')
endif
