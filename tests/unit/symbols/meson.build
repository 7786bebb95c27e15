units = ['history', 'names', 'machines', 'spec']
executable('resolve-uprobe', 'resolve_uprobe.c', dependencies: layer['cli'])
executable('print-unsized', 'print_unsized.c', dependencies: layer['symbols'])
