"""`default`: a Siamese network with an online filter, a motion model and a search for the lost."""

from keepsight.methods.default.method import WEIGHTS, DefaultMethod
from keepsight.methods.default.settings import DefaultSettings

__all__ = ["WEIGHTS", "DefaultMethod", "DefaultSettings"]
