"""Boxes and layers, against their definitions and against PyTorch."""

import math

import pytest
import torch
from oracle import assert_same

import minitorch
from minitorch import nn
from minitorch.vision import ops

A, B = minitorch.tensor([[0.0, 0, 4, 4]]), minitorch.tensor([[2.0, 3, 6, 5]])


def random_boxes(count):
    corners = minitorch.rand(count, 2) * 20
    return minitorch.cat([corners, corners + minitorch.rand(count, 2) * 15], 1)


def test_overlaps():
    iou, mismatch = 2 / 22, 4 / math.pi**2 * (math.atan(1) - math.atan(2)) ** 2
    distance = iou - 8 / 61
    expected = {
        "generalized": iou - 8 / 30,
        "distance": distance,
        "complete": distance - mismatch**2 / (1 - iou + mismatch),
    }
    assert ops.box_iou(A.long(), minitorch.cat([A, B]).long())[0].tolist() == pytest.approx(
        [1, iou]
    )
    for name, value in expected.items():
        assert getattr(ops, f"{name}_box_iou")(A, B).item() == pytest.approx(value, abs=1e-6)
        assert getattr(ops, f"{name}_box_iou_loss")(A, B).item() == pytest.approx(1 - value)
    assert ops.box_area((A * 100).half()).item() == 160_000


def test_formats_clipping_and_masks():
    assert ops.box_convert(B, "xyxy", "cxcywh").tolist() == [[4, 4, 4, 2]]
    assert ops.box_convert(B, "cxcywh", "xywh").tolist() == [[-1, 0.5, 6, 5]]
    assert ops.clip_boxes_to_image(B, (4, 5)).tolist() == [[2, 3, 5, 4]]
    assert ops.remove_small_boxes(minitorch.cat([B, A]), 3).tolist() == [1]
    masks = minitorch.zeros(2, 5, 6)
    masks[0, 1:3, 2:5] = 1
    assert ops.masks_to_boxes(masks).tolist() == [[2, 1, 4, 2], [0, 0, 0, 0]]


@pytest.mark.parametrize("count", [0, 60])
def test_nms(count):
    minitorch.manual_seed(0)
    boxes, scores = random_boxes(count), minitorch.rand(count)
    iou, kinds = ops.box_iou(boxes, boxes).tolist(), minitorch.randint(3, (count,))

    def greedily(kind):
        kept = []
        for row in scores.argsort(descending=True).tolist():
            if not any(kind[row] == kind[other] and iou[row][other] > 0.2 for other in kept):
                kept.append(row)
        return torch.tensor(kept, dtype=torch.int64)

    assert_same(ops.nms(boxes, scores, 0.2), greedily([0] * count))
    assert_same(ops.batched_nms(boxes, scores, kinds, 0.2), greedily(kinds.tolist()))
    with pytest.raises(RuntimeError, match="N scores"):
        ops.nms(boxes, minitorch.rand(3), 0.2)


def test_roi_align_of_whole_pixels_is_pooling():
    x = minitorch.rand(2, 3, 9, 12, requires_grad=True)
    pooled = ops.roi_align(x, minitorch.tensor([[1.0, 4, 2, 16, 10]]), (2, 3), 0.5, aligned=True)
    assert minitorch.allclose(pooled, nn.functional.avg_pool2d(x[1:, :, 1:5, 2:8], 2))
    pooled.sum().backward()
    assert x.grad.sum() == x.grad[1, :, 1:5, 2:8].sum() == 18
    assert ops.RoIAlign(2, 1, 2)(x, [A[:0], A[:0]]).shape == (0, 3, 2, 2)


def test_focal_loss():
    loss = ops.sigmoid_focal_loss(minitorch.full((2,), math.log(3)), minitorch.tensor([1.0, 0]))
    expected = [-0.25 * 0.25**2 * math.log(0.75), -0.75 * 0.75**2 * math.log(0.25)]
    assert loss.tolist() == pytest.approx(expected, rel=1e-5)


def test_frozen_batch_norm_loads_a_trained_one():
    norm, frozen, x = nn.BatchNorm2d(3), ops.misc.FrozenBatchNorm2d(3), minitorch.rand(2, 3, 4, 4)
    nn.init.normal_(norm.weight)
    norm(x * 5)
    frozen.load_state_dict(norm.state_dict())
    assert minitorch.allclose(frozen(x), norm.eval()(x), atol=1e-6)
    assert list(frozen.parameters()) == []


def test_stochastic_depth():
    layer, x = ops.StochasticDepth(0.25, "row"), minitorch.ones(20, 2)
    minitorch.manual_seed(0)
    torch.manual_seed(0)
    assert_same(layer(x), (torch.empty(20, 1).bernoulli_(0.75) / 0.75).expand(20, 2))
    assert layer.eval()(x) is x
    with pytest.raises(ValueError, match="'row' or 'batch'"):
        ops.stochastic_depth(x, 0.5, "column")
