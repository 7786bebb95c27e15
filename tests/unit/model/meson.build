units = ['histogram']
