"""CRP-ViT and its baselines: training, saved models and prediction. No database, jobs or pages.

Only `training`, `timing`, `derivation` and what they build on import torch.
"""

import os

# Both libraries read these when they are imported, which every module here does after this one.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
