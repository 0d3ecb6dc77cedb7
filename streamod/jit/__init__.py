"""The only importer of numba: the decorators, the cache of compiled code, and steps that many kernels share."""
