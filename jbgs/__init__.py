"""Background reconstruction and foreground segmentation in JAX.

Images are (..., height, width, channel), as uint8 from 0 to 255 or floats from 0 to 1. Names load on first use,
so that the command line can start without JAX.
"""

import lazy_loader

# The public names are listed in __init__.pyi, where editors and type checkers see them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
