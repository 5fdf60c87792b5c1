"""Folders, lists, archives, video, watched folders and vectors, as lazy streams of items."""
