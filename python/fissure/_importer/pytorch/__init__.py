"""Records what a script passes to torch.compile, as cases of the language "program".

This package may run under the user's own interpreter, so it imports nothing else of Fissure but its
errors.
"""
