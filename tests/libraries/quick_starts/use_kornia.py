import kornia
import torch
from kornia import augmentation
from report import report

torch.manual_seed(0)
images = torch.rand(2, 3, 16, 16, requires_grad=True)
augment = augmentation.AugmentationSequential(
    augmentation.RandomAffine(30, p=1),
    augmentation.ColorJiggle(0.1, 0.1, 0.1, 0.1, p=1),
    augmentation.RandomPerspective(p=1),
    augmentation.RandomResizedCrop((8, 8)),
)
augmented = augment(images)
augmented.sum().backward()
report("augmentations", [augmented.mean((2, 3)), images.grad.norm()])
report("edges", [kornia.filters.sobel(images).mean(), kornia.filters.canny(images)[0].mean()])
report("colours", kornia.color.rgb_to_lab(images).mean((2, 3)))
report("likeness", kornia.losses.ssim_loss(images, images / 2, 3))
