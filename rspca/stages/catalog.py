"""Every stage, in the order that they are documented."""

from rspca.stages.augment import Augment
from rspca.stages.base import Stage
from rspca.stages.change import Change
from rspca.stages.colorspace import Colorspace
from rspca.stages.composite import Composite
from rspca.stages.denoise import Denoise
from rspca.stages.destripe import Destripe
from rspca.stages.detect import Detect
from rspca.stages.features import Features
from rspca.stages.group_pca import GroupPca
from rspca.stages.inpaint import Inpaint
from rspca.stages.invert import Invert
from rspca.stages.mosaic import Mosaic
from rspca.stages.normalize import Normalize
from rspca.stages.pca import Pca
from rspca.stages.rank import Rank
from rspca.stages.reconstruct import Reconstruct
from rspca.stages.refine import Refine
from rspca.stages.sequence import Sequence
from rspca.stages.spectrum import Spectrum

_ALL: tuple[type[Stage], ...] = (
    Mosaic, Destripe, Denoise, Detect, Inpaint, Normalize, GroupPca, Refine, Augment, Composite,
    Reconstruct, Spectrum, Pca, Invert, Change, Colorspace, Sequence, Features, Rank,
)  # fmt: skip
STAGES = {stage.name: stage for stage in _ALL}
