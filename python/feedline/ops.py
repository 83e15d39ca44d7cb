"""The built-in operators. Each class is made from its declaration in src/ops."""

from feedline._operator_classes import make_classes

_classes = make_classes()
globals().update(_classes)
__all__ = list(_classes)
