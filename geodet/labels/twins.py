"""Pairs a labelled image with the image of the same ground from before the event."""

from geodet.labels.labelled import LabelledImage, LabelledSet


def twin_of(image: LabelledImage, before: LabelledSet | None) -> LabelledImage | None:
    """The twin of `X.tif` is `X_before.tif`."""
    name = f"{image.path.stem}_before"
    return next((twin for twin in before.images if twin.path.stem == name), None) if before else None
