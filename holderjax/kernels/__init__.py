"""Pure, batched JAX code. Nothing here checks input, warns or touches the host."""
