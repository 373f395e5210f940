"""fvcore's count of a whole network: the plain script's, and the truth that ours is tested against."""

from unittest import mock

import torch

# As it is imported, fvcore compiles two losses with torch.jit.script, which torch does not have. Counting uses neither.
with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
    from fvcore.nn import FlopCountAnalysis


def flops(network, size):
    counter = FlopCountAnalysis(network.eval(), torch.zeros(1, 3, *size, device=next(network.parameters()).device))
    return counter.unsupported_ops_warnings(False).uncalled_modules_warnings(False).total()
