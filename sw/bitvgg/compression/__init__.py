"""Takes a classifier to fewer bits, so that it meets a budget of cycles. `run.py` has the steps."""
