units = ['watching', 'windows']
