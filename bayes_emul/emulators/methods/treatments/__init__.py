"""How an output's runs are treated before a method fits them, and how that is chosen."""
