"""Pascal VOC: one XML file for each image, as LabelImg and CVAT write it."""

from xml.etree import ElementTree

from geodet.labels.files import Files, upright_size
from geodet.labels.labelled import Label, LabelledSet, Size, around, blaming, checked, one_image, stated_size, turned


def read_voc(files: Files) -> list[LabelledSet]:
    parts = []
    for path in files.ending(".xml"):
        with blaming(path, "not readable as Pascal VOC"):
            root = ElementTree.parse(path).getroot()
            stated = stated_size(root.findtext("size/width"), root.findtext("size/height"))
        if root.tag != "annotation":  # GIS programs leave XML beside images too.
            continue
        image = files.image_of(path, root.findtext("filename"))
        size = upright_size(image, stated, path)
        labels = []
        for n, element in enumerate(root.findall("object"), 1):
            with blaming(path, f"object {n}"):
                labels.append(_label(element, size))
        parts.append(one_image(image, size, labels))
    return parts


def _label(element: ElementTree.Element, size: Size) -> Label:
    xyxy = [float(_text(element, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
    if degrees := float(element.findtext("attributes/attribute[name='rotation']/value") or 0):
        xyxy = around(turned(checked(xyxy, None), degrees))
    difficult = element.findtext("difficult", "").strip() == "1"
    return Label(None if difficult else _text(element, "name"), checked(xyxy, size))


def _text(element: ElementTree.Element, tag: str) -> str:
    if not (text := element.findtext(tag, "").strip()):
        raise KeyError(tag)
    return text
