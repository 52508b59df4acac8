"""What goes into the folder for the board."""
