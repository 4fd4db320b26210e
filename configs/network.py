"""A network for any camera, as `--reconstruct network` takes. It takes 90 minutes on two cores.

jaxspec pretrain --config configs/network.py --photos PHOTOS --out runs/network
cp runs/network/network.h5 jaxspec/datasets/    # To use it in place of the packaged one.

PHOTOS is the folder `png` of github.com/gianni-rosato/gb82-image-set. The shape and the rest were
chosen on validation scenes, both CAVE's and real ones, with cameras of other gels.
docs/methods.md compares it with the packaged network, which has two stages.
"""

from jaxspec.settings import PretrainSettings


def get_config() -> PretrainSettings:
    return PretrainSettings(scenes="cave", width=64, stages=1, epochs=20, steps_per_epoch=4500)
