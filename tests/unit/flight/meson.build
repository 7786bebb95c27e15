units = ['periods', 'watching', 'windows']
