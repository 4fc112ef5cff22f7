"""Neural fusion by per-layer decision templates (Haghighi, Vahedian and Sadoghi Yazdi, 2011)."""
