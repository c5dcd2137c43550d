"""Fusing BatchNorm into the preceding convolution, which saves a pass over the activations."""

import copy
from typing import cast

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from pipeline.models.convolution import SmallInputConv2d


def fuse_batch_norm(model: nn.Module) -> nn.Module:
    """An equivalent copy of `model` in eval mode."""
    model = copy.deepcopy(model).eval()
    # Only nn.Sequential guarantees that modules execute in their registration order.
    for layers in [module for module in model.modules() if type(module).forward is nn.Sequential.forward]:
        assert isinstance(layers, nn.Sequential)
        for index, norm in enumerate(layers):
            if type(norm) is not nn.BatchNorm2d or norm.running_var is None:
                continue
            # A positive scale is monotonic, so it commutes with max pooling.
            skips_pool = (
                index > 0 and type(layers[index - 1]) is nn.MaxPool2d and norm.affine and (norm.weight > 0).all()
            )
            conv_index = index - 2 if skips_pool else index - 1
            if conv_index >= 0 and type(convolution := layers[conv_index]) in (nn.Conv2d, SmallInputConv2d):
                layers[conv_index], layers[index] = fuse_conv_bn_eval(cast(nn.Conv2d, convolution), norm), nn.Identity()
    for layer in model.modules():
        if isinstance(layer, SmallInputConv2d):
            layer.filter_cache = {}
    return model
