"""What joins studies: one comparison and its edits, sweeps, preparing a model, and recording."""
