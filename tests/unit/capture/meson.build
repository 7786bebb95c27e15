units = ['choices', 'counting', 'placing', 'reading', 'sparing']
