units = ['base', 'sandbox']
