"""Worked analyses, each run from the project's folder as `python -m case_studies.<name>`."""
