"""A model's files, its weights and the device that holds them."""
