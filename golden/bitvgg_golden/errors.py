class BitvggError(Exception):
    """A problem that the user can act on. The message is one line that names the cause."""
