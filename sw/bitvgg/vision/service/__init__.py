"""Detection over HTTP, with a page for the live view."""
