units = ['names', 'machines', 'spec']
executable('resolve-uprobe', 'resolve_uprobe.c', dependencies: layer['cli'])
