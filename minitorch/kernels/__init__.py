"""The kernels, one folder for each backend, and the dispatcher that picks among them."""
