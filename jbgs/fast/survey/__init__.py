"""How `fast` learns a scene. These are loops over NumPy arrays that call jitted steps, and they do no I/O."""
