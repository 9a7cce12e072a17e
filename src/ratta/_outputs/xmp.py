"""Putting ratta's keywords into an XMP packet, and keeping all else that it holds."""

from typing import Any

from lxml import etree

from ratta._base.errors import RattaError, first_line
from ratta._inputs.tables.csv_files import legible

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_SUBJECT = "{http://purl.org/dc/elements/1.1/}subject"
# Where one of these exists, its program reads it in place of dc:subject.
_RIVAL_LISTS = (
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject",
    "{http://www.digikam.org/ns/1.0/}TagsList",
)
_ADDED = "{urn:ratta:xmp/1.0/}added"
"""The keywords that ratta added, which alone it may take away. Stored side-cars depend on this name."""
_RATING = "{http://ns.adobe.com/xap/1.0/}Rating"
_PREFIXES = {_SUBJECT: "dc", _ADDED: "ratta", _RATING: "xmp"}
# Photo programs cut a keyword at a comma, and make a hierarchy of one with a slash or a bar.
_LOOK_ALIKES = str.maketrans(",/|", "\N{SINGLE LOW-9 QUOTATION MARK}\N{DIVISION SLASH}\N{DIVIDES}")

EMPTY_PACKET = b"""\
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>
"""

Element = Any


def keyword_for(label: str) -> str:
    return legible(label).translate(_LOOK_ALIKES)


def keywords_in(packet: bytes) -> list[str]:
    """Return the flat keywords of a packet that ratta's own can be added to."""
    rdf = _rdf(_parse(packet))
    subjects, *_ = (_find_list(rdf, name) for name in (_SUBJECT, _ADDED, *_RIVAL_LISTS))
    return [] if subjects is None else list(filter(None, _texts(subjects)))


def with_users_tags(packet: bytes, keywords: list[str], rating: int | None) -> bytes:
    """Add keywords that are not ratta's, and the stars if the packet has none."""
    document = _parse(packet)
    rdf = _rdf(document)
    _update(_find_list(rdf, _SUBJECT, create=True), set(), list(map(legible, keywords)))
    if rating is not None and not any(each.tag == _RATING or each.get(_RATING) for each in rdf.iter()):
        _add_property(rdf, _RATING).text = legible(str(rating))
    return etree.tostring(document, encoding="utf-8") + b"\n"


def with_keywords(packet: bytes, keywords: list[str]) -> bytes:
    """`keywords` take the place of ratta's earlier ones. A packet that needs no change is given back."""
    document = _parse(packet)
    before = etree.tostring(document)
    rdf = _rdf(document)
    lists = [_find_list(rdf, _SUBJECT, create=True)]
    lists += [found for name in _RIVAL_LISTS if (found := _find_list(rdf, name)) is not None]
    added = _find_list(rdf, _ADDED, create=True)
    earlier = set(_texts(added))
    users = {text for each in lists for text in _texts(each)} - earlier
    ours = [keyword for keyword in keywords if keyword not in users]
    for each in (*lists, added):
        _update(each, earlier, ours)
    if etree.tostring(document) == before:
        return packet
    return etree.tostring(document, encoding="utf-8") + b"\n"


def _parse(packet: bytes) -> Any:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        document = etree.fromstring(packet, parser).getroottree()
    except etree.XMLSyntaxError as error:
        raise RattaError(f"it is not well-formed XML ({first_line(error)})") from None
    if document.docinfo.doctype:
        raise RattaError("it has a DOCTYPE, which is not XMP")
    return document


def _rdf(document: Any) -> Element:
    rdf = next(document.iter(f"{_RDF}RDF"), None)
    if rdf is None:
        raise RattaError("it holds no XMP")
    return rdf


def _find_list(rdf: Element, name: str, create: bool = False) -> Element:
    """Return the array of a property of the image itself, and not of a structure inside the packet."""
    for description in rdf.findall(f"{_RDF}Description"):
        holder = description.find(name)
        if holder is None and name not in description.attrib:
            continue
        arrays = [] if holder is None else list(holder.iterchildren(f"{_RDF}Bag", f"{_RDF}Seq"))
        if not arrays:
            raise RattaError(f"its {etree.QName(name).localname} is not a list of keywords")
        return arrays[0]
    return etree.SubElement(_add_property(rdf, name), f"{_RDF}Bag") if create else None


def _add_property(rdf: Element, name: str) -> Element:
    description = rdf.find(f"{_RDF}Description")
    if description is None:
        description = etree.SubElement(rdf, f"{_RDF}Description", {f"{_RDF}about": ""})
    return etree.SubElement(description, name, nsmap={_PREFIXES[name]: etree.QName(name).namespace})


def _texts(array: Element) -> list[str]:
    return [item.text for item in array.findall(f"{_RDF}li")]


def _update(array: Element, earlier: set[str], keywords: list[str]) -> None:
    for item in array.findall(f"{_RDF}li"):
        if item.text in earlier and item.text not in keywords:
            array.remove(item)
    for keyword in keywords:
        if keyword not in _texts(array):
            etree.SubElement(array, f"{_RDF}li").text = keyword
