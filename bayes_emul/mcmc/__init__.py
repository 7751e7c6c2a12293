"""The sampler core that every model shares."""
