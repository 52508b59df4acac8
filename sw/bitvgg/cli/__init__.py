"""The `bitvgg` command. Each sub-command is a module with `add_arguments` and `run`."""
