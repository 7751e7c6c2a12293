"""What the user says of a calibration."""
