"""The built-in operators. Each class is made from its declaration in src/ops."""

from feedline._declared import make_classes

_classes = make_classes()
globals().update(_classes)
__all__ = list(_classes)
