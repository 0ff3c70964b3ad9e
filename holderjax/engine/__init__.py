"""Between the public functions and the kernels: checking, indexing, batching and precision."""
