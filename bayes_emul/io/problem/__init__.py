"""Reading the keys, laws and tables of a problem file."""
