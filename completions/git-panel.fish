# Completes `git-panel`. Fish's completion for git hands `git panel` on to it.
function __git_panel_complete
    env _GIT_PANEL_COMPLETE=fish_complete COMP_WORDS=(commandline -cp) COMP_CWORD=(commandline -ct) git-panel 2>/dev/null |
        string replace -rf '^plain,' ''
end

complete -c git-panel -n 'count (__git_panel_complete)' -f -a '(__git_panel_complete)'
