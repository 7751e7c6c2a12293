"""An emulator that is fitted for one purpose: to be exact where the simulator meets the data."""
