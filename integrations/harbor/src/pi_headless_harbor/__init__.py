"""pi-headless as a Harbor agent: `harbor run -a pi_headless_harbor:PiHeadless`."""

from pi_headless_harbor.agent import PiHeadless

__all__ = ["PiHeadless"]
