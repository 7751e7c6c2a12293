"""Which runs to make next, for an emulator or for a posterior."""
