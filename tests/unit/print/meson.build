units = ['expressions', 'events', 'filters', 'oracle', 'mutations']
