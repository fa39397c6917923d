"""A layer's field types as an XML Schema. GDAL reads a JSON Schema too, but takes each integer in it for 32 bits."""

from xml.etree.ElementTree import Element, SubElement, tostring

from geodet.query.fields import Kinds

TYPES = {
    "string": "xs:string",
    "integer": "xs:long",
    "number": "xs:double",
    "boolean": "xs:boolean",
    "time": "xs:dateTime",
}
HEAD = {
    "xmlns:xs": "http://www.w3.org/2001/XMLSchema",
    "xmlns:gml": "http://www.opengis.net/gml/3.2",
    "xmlns:geodet": "urn:geodet",
    "targetNamespace": "urn:geodet",
    "elementFormDefault": "qualified",
}


def xml_schema(kinds: Kinds) -> bytes:
    schema = Element("xs:schema", HEAD)
    SubElement(schema, "xs:import", namespace=HEAD["xmlns:gml"])
    SubElement(
        schema, "xs:element", name="building", type="geodet:buildingType", substitutionGroup="gml:AbstractFeature"
    )
    content = SubElement(SubElement(schema, "xs:complexType", name="buildingType"), "xs:complexContent")
    fields = SubElement(SubElement(content, "xs:extension", base="gml:AbstractFeatureType"), "xs:sequence")
    for name, kind in kinds.items():
        SubElement(fields, "xs:element", name=name, type=TYPES[kind], minOccurs="0", nillable="true")
    return tostring(schema, "utf-8")
