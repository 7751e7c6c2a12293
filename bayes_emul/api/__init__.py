"""The objects that users hold. They are thin, and stand above the parts that do the work."""
