"""The HTML report on a model. Unlike the plots, it fits models of its own."""
