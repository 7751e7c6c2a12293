"""What users describe, checked once: laws, columns, inputs, outputs and tables of runs."""
