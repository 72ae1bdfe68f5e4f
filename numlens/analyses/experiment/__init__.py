"""What do other prompts, edits or models change on a table of your own pairs?"""
