"""minitorch.vision beside a real torchvision, in one process: `make test-torchvision`."""

import pickle
import random

import numpy as np
import pytest
import torch
import torchvision
import torchvision.transforms.v2
from oracle import assert_same
from PIL import Image
from vision import files
from vision.files import PICTURE

import minitorch
import minitorch.vision.transforms.v2

pytestmark = pytest.mark.filterwarnings("ignore::Warning:torchvision")


def both(run, seed=0):
    """`run(library, its vision package)` from one seed, each followed by its next draw."""
    results = []
    for t, vision in (minitorch, minitorch.vision), (torch, torchvision):
        t.manual_seed(seed)
        random.seed(seed)
        results.append((run(t, vision), t.rand(1)))
    return results


def check(run, tolerance=None):
    assert_same(*both(run), tolerance)


# Models


def outline(model):
    """Each module's name and class, and the options that its state does not show."""
    options = "p", "eps", "momentum", "stride", "padding", "dilation", "inplace", "ceil_mode"
    return [
        (
            name,
            type(module).__name__,
            [getattr(module, x, None) for x in options if not any(module.children())],
        )
        for name, module in model.named_modules()
    ]


@pytest.mark.parametrize("name", minitorch.vision.models.list_models())
def test_models_and_their_weights(name):
    def describe(weights):
        transform = weights.transforms()
        meta = {k: repr(v) for k, v in sorted(weights.meta.items()) if k not in ("recipe", "_docs")}
        sizes = transform.resize_size, transform.crop_size, transform.interpolation.value
        return str(weights), weights.url, meta, sizes, transform.mean, transform.std

    def run(t, vision):
        with t.device("meta"):
            model = vision.models.get_model(name)
        shapes = [(key, tuple(value.shape)) for key, value in model.state_dict().items()]
        members = vision.models.get_model_weights(name).__members__
        return shapes, outline(model), {key: describe(x) for key, x in members.items()}

    check(run)


@pytest.mark.parametrize(
    "name, options",
    [
        ("alexnet", {}),
        ("convnext_tiny", {"layer_scale": 0.5}),
        ("densenet121", {"drop_rate": 0.1, "memory_efficient": True}),
        ("efficientnet_b0", {}),
        ("efficientnet_v2_s", {}),
        ("mobilenet_v2", {"width_mult": 0.5}),
        ("mobilenet_v3_large", {"reduced_tail": True, "dilated": True}),
        ("mobilenet_v3_small", {"width_mult": 0.75}),
        ("resnet18", {}),
        ("squeezenet1_0", {}),
        ("squeezenet1_1", {}),
        ("vgg11_bn", {}),
        ("vit_b_32", {"image_size": 64, "representation_size": 8, "dropout": 0.1}),
    ],
)
def test_a_seed_gives_the_same_weights_scores_and_gradients(name, options):
    def run(t, vision):
        model = vision.models.get_model(name, num_classes=5, **options)
        initial = {key: value.clone() for key, value in model.state_dict().items()}
        # Gradients through many small batch norms need the precision.
        model, x = model.double(), t.rand(2, 3, 64, 64).double().requires_grad_()
        if name.startswith("vit"):
            t.nn.init.normal_(model.heads.head.weight)
        scores = model(x)
        scores.square().sum().backward()
        return initial, scores, x.grad, model.float().eval()(x.float())

    check(run, 1e-3)


def test_a_whole_model_from_torchvision_loads(tmp_path):
    for name in "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "squeezenet1_1":
        model, x = torchvision.models.get_model(name).eval(), torch.rand(1, 3, 40, 40)
        torch.save(model, tmp_path / "model.pt")
        loaded = minitorch.load(tmp_path / "model.pt", weights_only=False)
        assert_same(loaded(minitorch.tensor(x.numpy())), model(x))


# Transforms

BILINEAR, BICUBIC = 2, 3
TRANSFORMS = {
    "Resize": lambda T: T.Resize(17),
    "Resize up": lambda T: T.Resize((40, 50), BICUBIC),
    "Resize plainly": lambda T: T.Resize(11, max_size=14, antialias=False),
    "Pad": lambda T: T.Pad((1, 2, 3, 4)),
    "CenterCrop": lambda T: T.CenterCrop((31, 20)),
    "RandomCrop": lambda T: T.RandomCrop(20, 2),
    "RandomCrop of all rows": lambda T: T.RandomCrop((26, 20)),
    "RandomCrop padded": lambda T: T.RandomCrop(32, 1, pad_if_needed=True),
    "RandomResizedCrop": lambda T: T.RandomResizedCrop(16),
    "RandomHorizontalFlip": lambda T: T.RandomHorizontalFlip(),
    "RandomVerticalFlip": lambda T: T.RandomVerticalFlip(),
    "RandomRotation": lambda T: T.RandomRotation(40),
    "RandomRotation expanded": lambda T: T.RandomRotation(40, BILINEAR, True),
    "RandomAffine": lambda T: T.RandomAffine(20, (0.1, 0.2), (0.8, 1.2), (-5, 5, -9, 9)),
    "RandomPerspective": lambda T: T.RandomPerspective(p=0.8),
    "ElasticTransform": lambda T: T.ElasticTransform(30.0, 2.0),
    "Grayscale": lambda T: T.Grayscale(),
    "RandomGrayscale": lambda T: T.RandomGrayscale(0.5),
    "ColorJitter": lambda T: T.ColorJitter(0.4, 0.4, 0.4, 0.1),
    "GaussianBlur": lambda T: T.GaussianBlur((3, 5)),
    "RandomInvert": lambda T: T.RandomInvert(),
    "RandomSolarize": lambda T: T.RandomSolarize(0.6),
    "RandomAdjustSharpness": lambda T: T.RandomAdjustSharpness(1.7),
    "RandomAutocontrast": lambda T: T.RandomAutocontrast(),
    "RandomApply": lambda T: T.RandomApply([T.RandomCrop(9)]),
    "RandomChoice": lambda T: T.RandomChoice([T.Pad(1), T.Pad(2), T.Pad(3)], [1, 2, 3]),
    "RandomOrder": lambda T: T.RandomOrder([T.Pad(1), T.RandomCrop(9), T.RandomInvert()]),
}
OF_BYTES = {
    "RandomPosterize": lambda T: T.RandomPosterize(3),
    "RandomEqualize": lambda T: T.RandomEqualize(),
    "AutoAugment": lambda T: T.AutoAugment(),
    "AutoAugment CIFAR10": lambda T: T.AutoAugment(T.AutoAugmentPolicy.CIFAR10, fill=128),
    "AutoAugment SVHN": lambda T: T.AutoAugment(T.AutoAugmentPolicy.SVHN),
    "RandAugment": lambda T: T.RandAugment(),
    "TrivialAugmentWide": lambda T: T.TrivialAugmentWide(
        interpolation=T.InterpolationMode.BILINEAR
    ),
    "AugMix": lambda T: T.AugMix(),
}
OF_V2 = {
    "Resize sharply": lambda T: T.Resize(15, T.InterpolationMode.LANCZOS),
    "Resize by the longer side": lambda T: T.Resize(None, max_size=20),
    "RandomErasing": lambda T: T.RandomErasing(0.8),
    "RandomResize": lambda T: T.RandomResize(9, 30),
    "RandomZoomOut": lambda T: T.RandomZoomOut({"others": 1}),
    "RandomChannelPermutation": lambda T: T.RandomChannelPermutation(),
    "RandomPhotometricDistort": lambda T: T.RandomPhotometricDistort(),
    "ToImage": lambda T: T.Compose([T.Grayscale(), T.RGB(), T.ToImage()]),
}
ALL = TRANSFORMS | OF_BYTES | OF_V2
CASES = [
    (version, name, kind)
    for version in ("v1", "v2")
    for name in ALL
    for kind in ("pil", "bytes", "floats")
    if version == "v2" or name in TRANSFORMS or (name in OF_BYTES and kind != "floats")
]


def picture(vision, kind):
    if kind == "pil":
        return PICTURE
    convert = vision.transforms.functional
    return convert.pil_to_tensor(PICTURE) if kind == "bytes" else convert.to_tensor(PICTURE)


def differences(ours, theirs):
    """Of each value of two pictures of one kind, in levels of a byte."""
    assert type(ours).__name__ == type(theirs).__name__
    if not isinstance(theirs, torch.Tensor):
        assert ours.mode == theirs.mode
    ours, theirs = (x.numpy() if hasattr(x, "numpy") else np.array(x) for x in (ours, theirs))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return abs(ours.astype(float) - theirs).ravel() * (255 if ours.dtype.kind == "f" else 1)


@pytest.mark.parametrize("version, name, kind", CASES)
def test_transforms(version, name, kind):
    def run(t, vision):
        transform = ALL[name](vision.transforms.v2 if version == "v2" else vision.transforms)
        return [transform(picture(vision, kind)) for _ in range(40 if "Aug" in name else 8)]

    (ours, our_next), (theirs, their_next) = both(run)
    assert_same(our_next, their_next, 0)
    errors = np.concatenate(list(map(differences, ours, theirs)))
    # Pillow's results are equal. Where tensors do the work, a tie may round the other way, and
    # the shears of the learnt policies have many ties between two nearest pixels.
    is_pillows = kind == "pil" and name not in ("AugMix", "ElasticTransform", "GaussianBlur")
    assert (errors > 0.05).mean() <= (0 if is_pillows else 0.01)
    assert "Aug" in name or errors.max() <= 2


@pytest.mark.parametrize("format", ["XYXY", "CXCYWH"])
@pytest.mark.parametrize("name", [name for name in TRANSFORMS | OF_V2 if "Elastic" not in name])
def test_masks_and_boxes_follow_their_image(name, format):
    def run(t, vision):
        kinds, transform = vision.tv_tensors, ALL[name](vision.transforms.v2)
        corners = t.tensor([[3.0, 4, 20, 15], [0, 0, 37, 26], [30, 20, 35, 22.5]])
        boxes = vision.ops.box_convert(corners, "xyxy", format.lower())
        target = {
            "boxes": kinds.BoundingBoxes(boxes, format=format, canvas_size=(26, 37)),
            "mask": kinds.Mask(picture(vision, "bytes")[0].long() // 100),
            "labels": t.arange(3),
        }
        return [transform(kinds.Image(picture(vision, "floats")), target) for _ in range(4)]

    (ours, _), (theirs, _) = both(run)
    for (image, target), (their_image, their_target) in zip(ours, theirs, strict=True):
        assert differences(image, their_image).max() < 0.05
        assert not differences(target.pop("mask"), their_target.pop("mask")).any()
        assert target["boxes"].canvas_size == their_image.shape[1:]
        # Expanding, torchvision centres the picture but not the boxes, so they differ by a pixel.
        assert_same(target, their_target, 0.04 if "expanded" in name else None)


@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
@pytest.mark.parametrize("alpha", [0.2, 1.0])
def test_mixing(name, alpha):
    def run(t, vision):
        mix = getattr(vision.transforms.v2, name)(alpha=alpha, num_classes=5)
        images, labels = t.rand(4, 3, 9, 12), t.tensor([0, 3, 3, 1])
        return [mix(images, labels) for _ in range(6)], mix({"x": images, "Labels": labels})

    check(run)


@pytest.mark.parametrize(
    "run",
    [
        lambda t, T: T.GaussianNoise()(t.rand(2, 3, 8, 8)),
        lambda t, T: T.GaussianNoise(0.1)(t.randint(256, (3, 8, 8), dtype=t.uint8)),
        lambda t, T: T.RandomErasing(1, value="random")(t.rand(2, 3, 16, 16)),
        lambda t, T: T.LinearTransformation(t.rand(12, 12), t.rand(12))(t.rand(5, 3, 2, 2)),
        lambda t, T: T.TenCrop(3)(t.rand(2, 3, 6, 7)),
        lambda t, T: T.Pad(2, (0.1, 0.2, 0.3))(t.rand(2, 3, 6, 7)),
        lambda t, T: T.ToDtype(t.float64, True)(T.ToImage()(files.GREY[0]), t.arange(3)),
        lambda t, T: T.ToDtype(t.uint8, True)(t.rand(3, 4, 4), t.rand(2)),
        lambda t, T: T.Normalize([0.1, 0.2, 0.3], [1, 2, 3])(t.rand(2, 3, 4, 4), 7),
        lambda t, T: T.functional.adjust_gamma(t.rand(3, 4, 4), 2.2, 1.2),
        lambda t, T: T.functional.pil_to_tensor(T.functional.adjust_gamma(PICTURE, 0.6, 1.2)),
    ],
)
def test_v2_of_tensors(run):
    check(lambda t, vision: run(t, vision.transforms.v2))


@pytest.mark.parametrize("format", ["XYXY", "XYWH"])
def test_a_detectors_pipeline(format):
    def run(t, vision):
        T, kinds = vision.transforms.v2, vision.tv_tensors
        corners = vision.ops.box_convert(boxes(t, 30).long(), "xyxy", format.lower())
        target = {
            "boxes": kinds.BoundingBoxes(corners, format=format, canvas_size=(26, 37)),
            "masks": kinds.Mask(t.rand(30, 26, 37) > 0.5),
            "labels": t.arange(30),
        }
        steps = [T.RandomHorizontalFlip(1), T.RandomResizedCrop(20), T.SanitizeBoundingBoxes(2)]
        return T.Compose(steps)(kinds.Video(t.rand(2, 3, 26, 37)), target)

    check(run)


def test_the_transforms_of_weights():
    for name in "ResNet50_Weights.DEFAULT", "EfficientNet_B0_Weights.DEFAULT":
        check(lambda t, vision, name=name: vision.models.get_weight(name).transforms()(PICTURE))


# Ops


def boxes(t, count):
    corner = t.rand(count, 2) * 20
    return t.cat([corner, corner + t.rand(count, 2) * 15], 1)


@pytest.mark.parametrize("prefix", ["", "generalized_", "distance_", "complete_"])
def test_overlaps(prefix):
    def run(t, vision):
        a, b = boxes(t, 9).requires_grad_(), boxes(t, 9)
        results = [getattr(vision.ops, f"{prefix}box_iou")(a, b[:5])]
        if prefix:
            results.append(getattr(vision.ops, f"{prefix}box_iou_loss")(a, b, "mean"))
        return results, [t.autograd.grad(x.square().sum(), a) for x in results]

    check(run)


@pytest.mark.parametrize(
    "run",
    [
        lambda t, o: o.nms(boxes(t, 200), t.rand(200), 0.3),
        lambda t, o: o.nms(boxes(t, 50).round(), t.rand(50).round(), 0.25),
        lambda t, o: o.nms(boxes(t, 0), t.rand(0), 0.3),
        lambda t, o: o.batched_nms(boxes(t, 200), t.rand(200), t.randint(4, (200,)), 0.3),
        lambda t, o: o.box_iou(boxes(t, 3).long(), boxes(t, 4).short()),
        lambda t, o: o.box_area(boxes(t, 3).half()),
        lambda t, o: o.box_convert(boxes(t, 3).long(), "xywh", "cxcywh"),
        lambda t, o: o.box_convert(boxes(t, 3), "cxcywh", "xywh"),
        lambda t, o: o.clip_boxes_to_image(boxes(t, 9) - 3, (12, 20)),
        lambda t, o: o.remove_small_boxes(boxes(t, 9), 4),
        lambda t, o: o.masks_to_boxes(t.rand(9, 6, 7) > 0.95),
        lambda t, o: o.sigmoid_focal_loss(t.randn(4, 3), t.rand(4, 3)),
        lambda t, o: o.StochasticDepth(0.4, "row")(t.rand(9, 2, 2)),
        lambda t, o: o.MLP(3, [4, 5], t.nn.LayerNorm, dropout=0.2)(t.rand(2, 3)),
        lambda t, o: o.Conv3dNormActivation(2, 3, (1, 3, 5), dilation=2)(t.rand(2, 2, 3, 4, 5)),
        lambda t, o: o.roi_align(t.rand(2, 3, 9, 12), [boxes(t, 9) - 5, boxes(t, 4)], 3, 0.5),
        lambda t, o: o.RoIAlign((2, 3), 0.5, 2, True)(t.rand(1, 3, 9, 12), [boxes(t, 9) - 5]),
    ],
)
def test_ops(run):
    check(lambda t, vision: run(t, vision.ops))


# Files


@pytest.mark.parametrize("wanted", ["UNCHANGED", "GRAY", "GRAY_ALPHA", "RGB", "RGB_ALPHA"])
@pytest.mark.parametrize(
    "format, mode",
    [("PNG", x) for x in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")]
    + [("JPEG", "L"), ("JPEG", "RGB"), ("JPEG", "CMYK"), ("GIF", "P"), ("WEBP", "RGB")],
)
def test_reading_images(tmp_path, format, mode, wanted):
    image = (
        Image.fromarray(np.uint16(PICTURE)[..., 0] * 257)
        if mode == "I;16"
        else PICTURE.convert(mode)
    )
    image.save(tmp_path / "image", format)
    try:
        theirs = torchvision.io.read_image(tmp_path / "image", wanted)
    except RuntimeError:
        pytest.skip("torchvision does not convert to this mode")
    if wanted != "UNCHANGED" and len(theirs) != torchvision.io.ImageReadMode[wanted].value:
        pytest.skip("torchvision ignores the mode")
    if "ALPHA" in wanted and theirs[-1].numpy().min() < 255:
        pytest.skip("torchvision makes an opaque picture transparent")
    ours = minitorch.vision.io.read_image(tmp_path / "image", wanted)
    # libpng's luma rounds down, and Pillow's does not.
    assert differences(ours, theirs).max() <= ("GRAY" in wanted)


def test_writing_images():
    def run(t, vision):
        image = picture(vision, "bytes")
        coded = vision.io.encode_png(image), vision.io.encode_jpeg(image, 60)
        return [vision.io.decode_image(x) for x in coded], vision.utils.make_grid([image] * 3, 2)

    check(run)


@pytest.mark.parametrize(
    "name, options",
    [
        ("KMNIST", {"train": False}),
        ("EMNIST", {"split": "balanced"}),
        ("CIFAR10", {}),
        ("SVHN", {}),
        ("STL10", {"split": "test"}),
        ("STL10", {"split": "unlabeled"}),
        ("STL10", {"split": "train+unlabeled", "folds": 1}),
    ],
)
def test_datasets(tmp_path, monkeypatch, name, options):
    files.write(tmp_path / "KMNIST/raw", files.idx_files())
    files.write(
        tmp_path / "EMNIST/raw", files.idx_files("emnist-balanced-train", "emnist-balanced-test")
    )
    files.write(tmp_path, files.svhn_files() | files.stl10_files())
    for path, content in files.cifar_files().items():  # Python 2 wrote the real ones
        entries = {key.decode(): value for key, value in pickle.loads(content).items()}
        if "label_names" in entries:
            entries["label_names"] = list(map(bytes.decode, entries["label_names"]))
        files.write(tmp_path, {path: pickle.dumps(entries)})
    monkeypatch.setattr(torchvision.datasets.utils, "check_md5", lambda *args: True)

    def run(t, vision):
        transform = vision.transforms.ToTensor()
        dataset = getattr(vision.datasets, name)(tmp_path, transform=transform, **options)
        arrays = [getattr(dataset, x) for x in ("data", "targets", "labels") if hasattr(dataset, x)]
        kinds = [(type(x).__name__, str(getattr(x, "dtype", "")).split(".")[-1]) for x in arrays]
        batches = list(t.utils.data.DataLoader(dataset, 4, shuffle=True))
        named = getattr(dataset, "classes", None), repr(dataset).splitlines()[:4]
        return kinds, [t.as_tensor(x) for x in arrays], dataset[1], batches, named

    check(run)
