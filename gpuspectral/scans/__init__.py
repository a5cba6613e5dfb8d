"""From a raw scan to its objects. `segment.py` shows the steps."""
