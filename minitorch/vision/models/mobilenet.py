"""Both generations of MobileNet."""

from minitorch.vision.models.mobilenetv2 import *  # noqa: F403
from minitorch.vision.models.mobilenetv3 import *  # noqa: F403
