"""The comparison task: prompts, questions, named tokens, scoring and replies."""
