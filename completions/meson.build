install_data('ktr.bash', rename: 'ktr',
             install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('_ktr', install_dir: get_option('datadir') / 'zsh/site-functions')
install_data('ktr.fish', install_dir: get_option('datadir') / 'fish/vendor_completions.d')
