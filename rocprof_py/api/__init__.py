"""What notebooks, scripts and the command line call."""
