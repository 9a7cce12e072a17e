"""RA-TTA (Lee et al., ICLR 2025) as published, and its ablations."""
