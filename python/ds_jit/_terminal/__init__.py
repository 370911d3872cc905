"""Tables and progress bars, for the command line and for what prints without it."""
