"""What every analysis stands on: stores and files, the cache, jobs and statistics."""
