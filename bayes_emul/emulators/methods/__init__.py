"""How a fit is found."""
