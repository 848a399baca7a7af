"""What a DataLoader is made of: collation, fetching and worker processes."""
