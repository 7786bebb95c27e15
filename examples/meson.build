# Built so that it is compiled and linted with the rest; it is not installed.
shared_module('naps', 'naps.c', name_prefix: '', include_directories: '../include')
