units = ['choices', 'counting', 'reading', 'sparing']
