from minitorch.compat import aliases, standin

standin.in_this_process()
aliases.bind("torchvision")
