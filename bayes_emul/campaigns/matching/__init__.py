"""History matching: ruling out the parameters at which the simulator cannot meet the data."""
