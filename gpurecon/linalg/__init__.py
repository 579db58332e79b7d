"""What kernels share: products, small solves, covariances and tapers."""
