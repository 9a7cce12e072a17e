"""RA-TTA as published, its rivals, the bench, and the interface that they share with a user's own method.

All of it is written in torch. The product's own methods import none of it.
"""
