"""The `mosaic` stage."""

from rspca.stages.base import Correction


class Mosaic(Correction):
    """Join the input's scenes as tiles wherever they lie, and write them as one."""

    name = "mosaic"
    joins = True
