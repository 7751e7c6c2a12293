"""The examples and experiments of Owen's thesis on polynomial chaos and Gaussian processes."""
