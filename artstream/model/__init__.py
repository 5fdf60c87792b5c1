"""The streaming model, on arrays alone: categories, memory, read-out, ids and the schedule."""
