"""The continual clusterer: categories, memory, schedule, ids, corrections and questions."""
