"""What NumLens keeps on disk: the result cache, versioned files and resumable jobs."""
