units = ['choices', 'reading']
