"""Virtual point clouds (`.vpc`): STAC item collections that link to tiles."""

import posixpath
from dataclasses import dataclass, field
from urllib.parse import unquote, urljoin

import msgspec

from pipeline import files
from pipeline.inputs.packed import read_text
from pipeline.urls import is_web, split_url

MAX_PAGE_BYTES = 256 << 20
MAX_PAGES = 10_000
_NOT_DATA = {"overview", "thumbnail", "metadata"}


@dataclass
class VirtualCloud:
    """`overviews` hold thinned copies of the points of the `tiles`."""

    tiles: list[str] = field(default_factory=list)
    overviews: set[str] = field(default_factory=set)


class _Asset(msgspec.Struct):
    href: str
    roles: list[str] = []


class _Item(msgspec.Struct):
    assets: dict[str, _Asset]


class _Link(msgspec.Struct):
    rel: str = ""
    href: str = ""
    method: str = "GET"


class _Page(msgspec.Struct):
    features: list[_Item]
    links: list[_Link] = []


def read_virtual_cloud(location: str) -> VirtualCloud:
    """The links of all its pages."""
    cloud, pages = VirtualCloud(), [location]
    for number, place in enumerate(pages, 1):
        if number > MAX_PAGES:
            raise OSError(f"it has more than {MAX_PAGES:,} pages, which is the limit")
        page = _read_page(place, number)
        for item in page.features:
            roles = {_resolve(a.href, place): {key, *a.roles} for key, a in item.assets.items()}
            cloud.overviews.update(link for link in roles if "overview" in roles[link])
            possible = [link for link in roles if _NOT_DATA.isdisjoint(roles[link])]
            cloud.tiles += [link for link in possible if "data" in roles[link]] or possible[:1]
        for link in page.links:
            if link.rel == "next" and link.method.upper() != "GET":
                raise OSError("its next page needs a POST request; save all its items in one file")
            if link.rel == "next" and (following := _resolve(link.href, place)) not in pages:
                pages.append(following)
    return cloud


def _read_page(location: str, number: int) -> _Page:
    try:
        return msgspec.json.decode(read_text(location, MAX_PAGE_BYTES), type=_Page)
    except (msgspec.DecodeError, RecursionError) as error:
        raise OSError(f"it is not a virtual point cloud ({error})") from None
    except FileNotFoundError:
        if number == 1:
            raise
        raise OSError(f"its page {number} is missing; copy all its pages") from None


def _resolve(href: str, page: str) -> str:
    """A link is relative to the page's own folder, and shares its login and query."""
    href = href.replace("\\", "/")
    if files.is_remote(href):
        return files.locate(unquote(href) if href.startswith("file:") else href)
    url = split_url(page)
    if is_web(page):
        target = split_url(urljoin(url.public, href))
        if target.place.partition("/")[0] != url.place.partition("/")[0]:
            return target.at(target.place)
        return url._replace(query=target.query or url.query).at(target.place)
    return url.at(posixpath.normpath(posixpath.join(posixpath.dirname(url.place), href)))
