"""Karpenter's voluntary disruption: removing empty nodes, drift and consolidation."""
