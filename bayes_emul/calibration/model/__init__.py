"""The posterior density of a stated problem."""
