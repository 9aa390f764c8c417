"""The workloads of kernels.py, a module for each source of them."""
