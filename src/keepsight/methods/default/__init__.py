"""`default`: a Siamese network with an online filter, distractors and re-detection."""
