"""What `count` hands to a model: its schema and storage, and the sample's profile."""
