"""The sampler for a fixed number of unknowns."""
