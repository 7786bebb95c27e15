# Fish completion for ktr, which itself says what may come next.

function __ktr_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l word (string unescape -- "$typed")
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    set -e words[1]
    set -l lines ($program complete $words "$word" 2>/dev/null)

    switch "$lines[1]"
        case 'command *'
            set -l first (string split ' ' -- $lines[1])[2]
            set -l before
            test $first -le (count $words); and set before (string escape -- $words[$first..-1])
            complete --do-complete (string join ' ' -- $before "$typed")
        case files folders
            set -l flag (string match --regex -- '^--[^=]*=' "$word")
            set -l paths (__fish_complete_path (string replace --regex -- '^--[^=]*=' '' "$word"))
            test $lines[1] = files; or set paths (string match --regex --entire -- '/(?:\t|$)' $paths)
            string join \n -- "$flag"$paths
        case words
            set -e lines[1]
            string join \n -- $lines
    end
end

complete --command ktr --no-files --arguments '(__ktr_complete)'
