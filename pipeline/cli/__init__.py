"""The command line and the Make bridge: they parse arguments, run a command and print errors and hints."""
