"""What `numlens prepare` fits for a model and prompt, and edits use: subspaces, the neuron atlas and the families."""
