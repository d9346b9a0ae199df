"""Boundary triggers: the first raw sample inside an area, whatever the eyes are doing."""

from ivt_stream.areas.shapes import Shapes


class Crossings:
    def __init__(self, shapes: Shapes, margin_mm: float) -> None:
        self.shapes = Shapes(shape for shape in shapes.by_name.values() if shape.area.on_cross)
        self._margin_mm = margin_mm
        self._inside: set[str] = set()

    def moved(self, shapes: Shapes) -> "Crossings":
        """The same for the areas' new places. Gaze that is inside one has not entered it again."""
        crossings = Crossings(shapes, self._margin_mm)
        crossings._inside = self._inside & crossings.shapes.by_name.keys()
        return crossings

    def entered(self, x_mm: float, y_mm: float) -> list[str]:
        """Gaze must leave by the margin before it enters again, or noise would trigger it."""
        outside_mm = self.shapes.outside_mm
        if self._inside:
            self._inside = {n for n in self._inside if outside_mm(n, x_mm, y_mm) <= self._margin_mm}
        names = [name for name in self.shapes.containing(x_mm, y_mm) if name not in self._inside]
        self._inside.update(names)
        return names
