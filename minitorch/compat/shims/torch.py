from minitorch.compat import standin

standin.in_this_process()
