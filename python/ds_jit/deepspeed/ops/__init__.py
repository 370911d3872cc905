"""Serves DeepSpeed's ops. `route.py` decides where each one comes from."""
