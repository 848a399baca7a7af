"""The sparse layout: kernels that cost only the rows they touch, and a fallback that densifies."""
