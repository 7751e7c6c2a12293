"""The simulation studies of Chakraborty and others (2017), section 4."""
