"""Drawing from that density."""
