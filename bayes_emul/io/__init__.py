"""Users' files and ours: tables, problem files and saved fits."""
