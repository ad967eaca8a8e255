"""Colours that FFmpeg's plain conversion to BGR gets wrong: untagged HD, HDR and wide gamut."""

from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

BT709, _UNTAGGED = 1, 2  # colour tags of H.273

_HLG, _PQ = ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084
_GAMMA = 2.4  # of an SDR display (BT.1886)
_WHITE_NITS = 203  # HDR's diffuse white (BT.2408)
_KNEE = 0.6  # the share of white above which highlights are compressed
_LUMA_2020 = np.array([0.2627, 0.6780, 0.0593])
_2020_TO_709 = np.array(  # for linear RGB (BT.2407)
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def assume_matrix(frame: av.VideoFrame) -> None:
    """Tag an untagged HD frame as BT.709, as players do. FFmpeg would take it for BT.601."""
    short, long = sorted((frame.width, frame.height))
    if frame.colorspace == _UNTAGGED and (long >= 1280 or short > 576):
        frame.colorspace = BT709


def is_hdr_or_wide(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (_HLG, _PQ) or frame.color_primaries == ColorPrimaries.BT2020


def tone_mapped(pixels: NDArray[np.uint8], tags: av.VideoFrame) -> NDArray[np.uint8]:
    """BGR pixels with the transfer and primaries of `tags`, as a BT.709 display shows them."""
    transfer, wide = tags.color_trc, tags.color_primaries != ColorPrimaries.BT709
    table, memory = _table(transfer, wide), pixels.tobytes() + b"\0"
    colours = np.ndarray(pixels.size // 3, "<u4", memory, strides=(3,)) & 0xFFFFFF
    mapped = table.take(colours)
    if not mapped.all():
        unknown = mapped == 0
        new = np.unique(colours[unknown]).astype("<u4")
        entries = np.full((len(new), 4), 255, np.uint8)
        signal = new.view(np.uint8).reshape(-1, 4)[:, 2::-1] / 255
        entries[:, 2::-1] = (255 * _to_bt709(signal, transfer, wide)).round()
        table[new] = entries.view("<u4")[:, 0]
        mapped[unknown] = table.take(colours[unknown])
    bgra = mapped.view(np.uint8).reshape(*pixels.shape[:2], 4)
    return np.stack([bgra[..., channel] for channel in range(3)], -1)


@cache
def _table(transfer: int, wide: bool) -> NDArray[np.uint32]:
    """Each 24-bit colour's result as opaque BGRA, or 0 until a frame has that colour."""
    return np.zeros(1 << 24, "<u4")


def _to_bt709(signal: NDArray[np.float64], transfer: int, wide: bool) -> NDArray[np.float64]:
    """RGB from 0 to 1. FFmpeg's scaler can do this too, but takes seconds to start."""
    light = _display_light(signal, transfer)
    if wide:
        light = (light @ _2020_TO_709.T).clip(0)
    if transfer in (_HLG, _PQ):  # one gain for the three channels keeps the hue
        peak = light.max(-1, keepdims=True).clip(_KNEE)
        light *= (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
    return light.clip(0, 1) ** (1 / _GAMMA)


def _display_light(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """Linear RGB in which white is 1, by the formulas of BT.2100."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        return ratio ** (1 / 0.1593017578125) * 10_000 / _WHITE_NITS
    if transfer == _HLG:  # on a display of 1,000 nits
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        return scene * (scene @ _LUMA_2020)[..., None] ** 0.2 * 1000 / _WHITE_NITS
    return signal**_GAMMA
