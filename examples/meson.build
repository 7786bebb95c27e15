# Built so that they are compiled and linted with the rest; neither is installed.
shared_module('naps', 'naps.c', name_prefix: '', include_directories: '../include')
executable('shop', 'shop.c', dependencies: threads)
