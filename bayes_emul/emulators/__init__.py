"""The emulator protocol and the methods that follow it."""
