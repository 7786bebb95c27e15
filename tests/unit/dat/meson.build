units = ['damage', 'round_trip']
