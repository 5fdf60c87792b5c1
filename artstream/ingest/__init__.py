"""From sources to embedded items: reading, identifying and working ahead."""
