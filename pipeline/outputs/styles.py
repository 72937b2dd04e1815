"""How the layers look, in QGIS's style format, QML. The colours are the report's."""

from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from pipeline.outputs.changes import CHANGE_LAYER, CHANGE_PATH_LAYER

LOW_CONFIDENCE = 0.7
CHANGE_COLORS = {"appeared": "#0a9648", "vanished": "#e01e37", "turned": "#b030d0"}
CHANGE_COLORS["moved"] = CHANGE_COLORS["turned"]

_BLUE, _ORANGE, _YELLOW, _NAVY, _GRAY = "#0b62c4", "#e8590c", "#f0b400", "#16213e", "#6e7682"
_WEAK = f'"confidence" < {LOW_CONFIDENCE}'


class _Rule(NamedTuple):
    """The features that pass `test` get a symbol, made of parts that are drawn in order."""

    label: str
    test: str
    parts: list[dict[str, str]]


def _marker(color: str, size: float, shape: str = "circle") -> list[dict[str, str]]:
    return [{"name": shape, "color": color, "size": str(size), "outline_color": "#ffffff"}]


def _line(color: str, width: float, style: str = "solid") -> list[dict[str, str]]:
    return [{"line_color": color, "line_width": str(width), "line_style": style}]


_OK = "\"status\" = 'ok' AND "
_RULES = {
    "sites": [
        _Rule(
            "roundabout", _OK + "\"kind\" = 'roundabout'", _marker(_BLUE, 4) + _marker("#fff", 2)
        ),
        _Rule("junction", _OK + '"n_arms" > 1 AND "kind" <> \'roundabout\'', _marker(_BLUE, 2.6)),
        _Rule("dead end", _OK + '"n_arms" = 1', _marker(_BLUE, 1.8, "square")),
        _Rule("no arms", _OK + '"n_arms" = 0', _marker(_GRAY, 2.2)),
        _Rule("leaves the survey", "\"kind\" = 'partial'", _marker(_GRAY, 1.6, "square")),
        _Rule("not seen whole", "ELSE", _marker(_ORANGE, 2.2)),
    ],
    "arms": [
        _Rule("arm", "ELSE", _line(_YELLOW, 0.5)),
        _Rule("weak arm", _WEAK, _line(_YELLOW, 0.5, "dash")),
    ],
    "links": [
        _Rule("street", "ELSE", _line(_BLUE, 0.9)),
        _Rule("weak street", f'{_WEAK} AND NOT "bridge"', _line(_BLUE, 0.6, "dash")),
        _Rule("bridge", '"bridge"', _line(_NAVY, 1.8) + _line("#ffffff", 0.7)),
    ],
    CHANGE_LAYER: [
        _Rule(name, f"\"change\" = '{name}'", _marker(color, 5, "diamond"))
        for name, color in CHANGE_COLORS.items()
    ]
    + [_Rule("not on the ground", "ELSE", _marker(_GRAY, 3, "diamond"))],
    CHANGE_PATH_LAYER: [
        _Rule(name, f"\"change\" = '{name}'", _line(color, 1.4))
        for name, color in CHANGE_COLORS.items()
    ]
    + [_Rule("covered or uncovered", "ELSE", _line(_GRAY, 0.5, "dash"))],
}


def render_style(layer: str) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer")
    rules, symbols = SubElement(renderer, "rules", key=layer), SubElement(renderer, "symbols")
    for number, rule in enumerate(_RULES[layer]):
        name, kind = str(number), "marker" if "size" in rule.parts[0] else "line"
        SubElement(rules, "rule", key=name, symbol=name, label=rule.label, filter=rule.test)
        symbol = SubElement(symbols, "symbol", name=name, type=kind)
        for part in rule.parts:
            drawn = SubElement(symbol, "layer", {"class": f"Simple{kind.title()}"})
            options = SubElement(drawn, "Option", type="Map")
            for option, value in part.items():
                SubElement(options, "Option", name=option, value=value, type="QString")
    return tostring(root, encoding="unicode")
