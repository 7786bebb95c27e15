subdir('filter')
subdir('print')
subdir('frames')
