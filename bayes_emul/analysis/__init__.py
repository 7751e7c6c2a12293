"""What a fitted emulator tells: sensitivity and validation."""
