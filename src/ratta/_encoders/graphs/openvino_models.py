"""The former name of `GraphEncoder`."""

from ratta._encoders.graphs.graph_encoder import GraphEncoder as OpenVinoEncoder

__all__ = ["OpenVinoEncoder"]
