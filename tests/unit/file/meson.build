units = ['codec', 'ktr_damage', 'merge_order', 'renames']
