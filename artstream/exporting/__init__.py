"""Results as CSV or a folder of links, and vectors as an .npz file. None of these replaces a user's file."""
