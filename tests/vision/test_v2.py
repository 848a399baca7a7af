"""The second version of the transforms: whole samples, batches, and the classes of tensors."""

import copy
import pickle

import numpy as np
import pytest
from PIL import Image
from vision.files import PICTURE

import minitorch
from minitorch.utils.data import default_collate
from minitorch.vision import ops, transforms, tv_tensors
from minitorch.vision.transforms import v2
from minitorch.vision.tv_tensors import BoundingBoxes, Mask


def same(a, b):
    return a.dtype == b.dtype and minitorch.equal(a, b)


def seeded(transform, *sample):
    minitorch.manual_seed(3)
    return transform(*sample)


def scene(format="XYXY"):
    """A white rectangle, with its mask and its box."""
    mask = minitorch.zeros(40, 50, dtype=minitorch.int64)
    mask[12:28, 16:36] = 7
    box = ops.box_convert(minitorch.tensor([[16.0, 12, 36, 28]]), "xyxy", format.lower())
    target = {
        "boxes": BoundingBoxes(box, format=format, canvas_size=(40, 50)),
        "mask": Mask(mask),
        "labels": minitorch.tensor([7]),
        "name": "rectangle",
    }
    return tv_tensors.Image((mask > 0).float()), target


@pytest.mark.parametrize(
    "name, options",
    [
        ("ColorJitter", (0.3, 0.3, 0.3, 0.1)),
        ("RandomAffine", (20, (0.1, 0.1))),
        ("RandomCrop", (20, 2)),
        ("RandomPerspective", (0.5, 1)),
        ("RandomResizedCrop", (9,)),
        ("RandomSolarize", (0.5, 1)),
    ],
)
def test_it_does_what_the_first_version_does(name, options):
    first = getattr(transforms, name)(*options)
    second = pickle.loads(pickle.dumps(getattr(v2, name)(*options)))
    assert seeded(second, PICTURE) == seeded(first, PICTURE)
    batch = minitorch.rand(2, 3, 26, 37)
    one, other = seeded(second, [tv_tensors.Image(batch), tv_tensors.Image(batch)])
    assert type(one) is tv_tensors.Image
    assert same(one, seeded(first, batch)) and same(one, other)


@pytest.mark.parametrize("format", ["XYXY", "XYWH", "CXCYWH"])
@pytest.mark.parametrize(
    "transform",
    [
        v2.Resize((70, 33)),
        v2.Pad((1, 5, 9, 2), {tv_tensors.Image: 0.1}),
        v2.CenterCrop((10, 60)),
        v2.RandomCrop((44, 30), 1, pad_if_needed=True),
        v2.RandomResizedCrop(60, (0.4, 0.6)),
        v2.Compose([v2.Pad((9, 5, 0, 0)), v2.RandomHorizontalFlip(1), v2.RandomVerticalFlip(1)]),
        v2.RandomRotation((30, 30), expand=True, center=(20, 15)),
        v2.RandomAffine(20, (0.1, 0.1), (0.7, 0.9), 9),
        v2.RandomPerspective(p=1),
        v2.RandomZoomOut(p=1),
        v2.RandomResize(45, 60),
        v2.RandomOrder(
            [v2.GaussianBlur(3), v2.Normalize([0], [1]), v2.RandomApply([v2.Pad(3)], 1)]
        ),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_masks_and_boxes_stay_on_their_object(transform, format):
    image, target = seeded(transform, *scene(format))
    mask, boxes = target["mask"], v2.ConvertBoundingBoxFormat("XYXY")(target["boxes"])
    assert (type(mask), mask.unique().tolist()) == (Mask, [0, 7])
    assert image.shape[1:] == mask.shape == boxes.canvas_size
    assert ((image[0] > 0.5) != (mask > 0)).float().mean() < 0.03
    around = ops.masks_to_boxes(mask[None]) + minitorch.tensor([0, 0, 1, 1])
    assert (around - boxes).abs().max() <= 1.5
    assert (target["labels"].tolist(), target["name"]) == ([7], "rectangle")


def test_only_the_first_plain_tensor_is_an_image():
    x, flip = minitorch.rand(1, 2, 3), v2.RandomHorizontalFlip(1)
    image, other = flip(x, x)
    assert same(image, x.flip(-1)) and other is x
    assert flip({"other": x, "image": PICTURE})["other"] is x


def test_conversions():
    pipeline = v2.Compose([v2.ToImage(), v2.ToDtype(minitorch.float32, scale=True)])
    image, mask, label = pipeline(PICTURE, Mask(PICTURE.convert("L")), 3)
    assert same(image, transforms.ToTensor()(PICTURE)) and same(image, pipeline(np.array(PICTURE)))
    assert (type(image), mask.dtype, label) == (tv_tensors.Image, minitorch.uint8, 3)
    assert v2.ToPILImage()(v2.ToImage()(PICTURE)) == PICTURE
    assert type(v2.ToPureTensor()(image)) is minitorch.Tensor
    by_class = v2.ToDtype({Mask: minitorch.int64, "others": None}, scale=True)
    kept, labels = by_class(image, mask)
    assert kept is image and same(labels, mask.long())
    assert pipeline(Image.fromarray(np.uint16([[0, 65535]]))).tolist() == [[[0, 1]]]


def test_the_classes_outlast_copies_but_not_arithmetic():
    image, target = scene("XYWH")
    boxes = target["boxes"]
    pickled = pickle.loads(pickle.dumps(boxes))
    for kept in boxes.clone().add_(1), boxes.to(minitorch.int64), copy.deepcopy(boxes), pickled:
        assert (type(kept), kept.format.name, kept.canvas_size) == (BoundingBoxes, "XYWH", (40, 50))
    assert repr(boxes).endswith("format=BoundingBoxFormat.XYWH, canvas_size=(40, 50))")
    for plain in boxes + 1, image[0], default_collate([image, image]):
        assert type(plain) is minitorch.Tensor


def test_sanitizing_boxes():
    rows = [[0, 0, 5, 5], [2, 2, 2, 9], [3, 3, 12, 8]]
    target = {
        "boxes": BoundingBoxes(rows, format="xyxy", canvas_size=(9, 9)),
        "masks": Mask(minitorch.arange(3).reshape(3, 1, 1).expand(3, 9, 9)),
        "labels": minitorch.arange(3),
    }
    assert v2.SanitizeBoundingBoxes()(target)["labels"].tolist() == [0]
    _, kept = v2.Compose([v2.ClampBoundingBoxes(), v2.SanitizeBoundingBoxes()])(PICTURE, target)
    assert kept["boxes"].tolist() == [[0, 0, 5, 5], [3, 3, 9, 8]]
    assert kept["labels"].tolist() == kept["masks"][:, 0, 0].tolist() == [0, 2]


@pytest.mark.parametrize("kind", [v2.MixUp, v2.CutMix])
def test_labels_are_mixed_as_the_pixels_are(kind):
    labels = minitorch.tensor([0, 2, 1])
    planes = minitorch.eye(3)[labels][..., None, None].expand(3, 3, 8, 10)
    images, mixed = seeded(kind(alpha=5, num_classes=3), planes, labels)
    assert minitorch.allclose(images.mean((2, 3)), mixed)
    assert 0 < mixed[1, 0] < 1 and mixed[1, 1] == 0


def test_a_transform_of_ones_own():
    class Shift(v2.Transform):
        def __init__(self, most):
            super().__init__()
            self.most = most

        def make_params(self, flat_inputs):
            return {"by": self.most * v2.query_size(flat_inputs)[0]}

        def transform(self, inpt, params):
            return inpt + params["by"]

    image, target = scene()
    image, target = Shift(2)(image, target)
    assert (image.min(), target["mask"].min(), target["labels"].item()) == (80, 80, 7)


@pytest.mark.parametrize(
    "mistake, error, message",
    [
        (lambda x, y: v2.RandAugment()(x, y), TypeError, "no masks or boxes"),
        (lambda x, y: v2.MixUp(num_classes=9)(x[None], y), ValueError, "no masks or boxes"),
        (lambda x, y: v2.FiveCrop(3)(x, y["mask"]), TypeError, "does not serve Mask"),
        (lambda x, y: v2.ElasticTransform()(x, y), TypeError, "does not serve BoundingBoxes"),
        (lambda x, y: v2.Pad(1, padding_mode="edge")(x, y), ValueError, "constant"),
        (lambda x, y: v2.RandomCrop(3)(PICTURE, y), ValueError, "agree in size"),
        (lambda x, y: v2.RandomCrop(45)(x), ValueError, "pad_if_needed"),
        (lambda x, y: v2.CutMix(num_classes=9)(x, y["labels"]), ValueError, "DataLoader"),
        (lambda x, y: v2.CutMix()(x[None], y["labels"]), ValueError, "num_classes"),
        (lambda x, y: v2.ToDtype({Mask: None})(x), ValueError, "others"),
        (lambda x, y: v2.RandomInvert(50), ValueError, "p must lie"),
        (lambda x, y: v2.Compose(v2.Pad(1)), TypeError, "a list"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(*scene())
