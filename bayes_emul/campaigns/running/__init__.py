"""Running a simulator for a table of inputs, so that no finished run is lost or repeated."""
