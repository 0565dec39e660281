from tests.models.trained import tiny_model, weights

__all__ = ["tiny_model", "weights"]
