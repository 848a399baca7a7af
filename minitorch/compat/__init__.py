"""All that exists only so that PyTorch's scripts run unchanged: the `torch` alias, old spellings,
hardware probes and tuning flags."""

import sys

from minitorch.compat.aliases import AliasImporter, bind

sys.meta_path.insert(0, AliasImporter())
bind("minitorch.autograd.gradcheck")  # now, or importing it would hide the function
