"""What `test_manual.py` needs to run the examples in README.md and docs/."""
