"""Which of two quantities does a model call larger? Prompts, single comparisons, sweeps and surrogates."""
