units = ['base']
