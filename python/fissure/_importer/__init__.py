"""`fissure import`: runs a PyTorch or nvFuser script without a GPU, and records it as a case."""
