"""The radiative-shock analysis of Chakraborty and others (2017), section 5."""
