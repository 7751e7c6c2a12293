"""Al-5083 flyer plates: 1,000 simulator runs and three shots."""
