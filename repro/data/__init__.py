"""Annotation formats to photos with boxes, and photos to the image sets that a study trains and scores on."""
