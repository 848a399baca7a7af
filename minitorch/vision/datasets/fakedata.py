"""Random images, for trying a script out."""

from typing import Any

from minitorch import ops
from minitorch.core.generator import Generator
from minitorch.vision.datasets.vision import Transform, VisionDataset
from minitorch.vision.transforms.functional import to_pil_image


class FakeData(VisionDataset):
    """Noise with random labels. A sample depends only on `index + random_offset`."""

    def __init__(
        self,
        size: int = 1000,
        image_size: tuple[int, int, int] = (3, 224, 224),
        num_classes: int = 10,
        transform: Transform = None,
        target_transform: Transform = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if index >= self.size:
            raise IndexError(f"FakeData: index {index} is out of range for {self.size} samples")
        generator = Generator().manual_seed(index + self.random_offset)
        noise = ops.randn(*self.image_size, generator=generator, device="cpu")
        target = ops.randint(self.num_classes, (), generator=generator, device="cpu").item()
        return self._transformed(to_pil_image(noise), target)

    def __len__(self) -> int:
        return self.size
