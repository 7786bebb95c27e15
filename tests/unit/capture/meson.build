units = ['choices', 'counting', 'reading']
