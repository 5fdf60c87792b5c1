"""What is done with a clustered state: search and export."""
