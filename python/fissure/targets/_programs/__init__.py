"""Judges a call of a PyTorch program against eager, in the target's own environment.

PyTorch's meaning changes between releases, so the reference has to be the target's own torch.
"""
