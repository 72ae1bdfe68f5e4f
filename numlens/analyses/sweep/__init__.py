"""Ask a model about many pairs, and keep the answers as a study."""
