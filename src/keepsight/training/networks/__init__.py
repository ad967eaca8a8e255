"""The networks that can be trained, by method and stage."""

from collections.abc import Callable

from keepsight.training.networks.base import Network
from keepsight.training.networks.default import DefaultNetwork
from keepsight.training.networks.refined import RefinedNetwork
from keepsight.training.networks.siamfc import CFNet, SiamFC
from keepsight.training.networks.siamrpn import SiamRPN
from keepsight.training.networks.stages import FilterReferences, MultiDomain, References

__all__ = ["Network", "build_network"]

_NETWORKS: dict[tuple[str, str], Callable[..., Network]] = {
    ("default", "track"): DefaultNetwork,
    ("siamrpn", "track"): SiamRPN,
    ("siamfc", "track"): SiamFC,
    ("siamfc", "references"): References,
    ("cfnet", "track"): CFNet,
    ("cfnet", "references"): FilterReferences,
}


def build_network(
    method: str, preset: str, stage: str = "track", *, videos: int = 0, pretrained: bool = False
) -> Network:
    """With `pretrained`, a MobileNet backbone starts from ImageNet's weights."""
    if stage == "domains":
        return MultiDomain(preset, videos, pretrained=pretrained)
    if preset == "refined":
        return RefinedNetwork(preset, pretrained=pretrained)
    return _NETWORKS[method, stage](preset, pretrained=pretrained)
