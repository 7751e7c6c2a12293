"""What is made of the draws: summaries, checks and predictions."""
