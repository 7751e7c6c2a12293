"""Running chains: the driver, seeds, executors, checkpoints and diagnostics."""
