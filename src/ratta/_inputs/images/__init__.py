"""Decoding images and video into upright, 8-bit sRGB pictures."""
